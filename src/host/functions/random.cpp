// Random numbers as pure functions of a key from Op::random_key. One integer, if given, is a seed that
// stands in for the key's stream.
#include <cmath>
#include <numbers>
#include <random>

#include "base/arithmetic.h"
#include "base/signal.h"
#include "host/functions/functions.h"

namespace sprat::host {
namespace {

constexpr int64_t kDrawsBetweenSignals = 1 << 14;

// The standard fixes this engine's output, where it leaves that of its distributions open.
std::mt19937 engine_for(const ir::CallAttrs& attrs, Operands operands) {
  expect_call(operands.size() == 1 && operands[0].dtype == DType::i64 && product(operands[0].shape) == 2,
              attrs);
  const auto* key = reinterpret_cast<const uint64_t*>(operands[0].data);
  const uint64_t stream = attrs.integers.empty() ? key[0] : static_cast<uint64_t>(attrs.integers[0]);
  // A seeded node's first draw is then NumPy's, as in ONNX's reference implementation.
  if (key[1] == 0 && stream <= UINT32_MAX) return std::mt19937(stream);
  std::seed_seq words = {stream, stream >> 32U, key[1], key[1] >> 32U};
  return std::mt19937(words);
}

template <class Float>
Float unit_interval(std::mt19937& engine) {
  const uint64_t high = engine();
  if constexpr (std::is_same_v<Float, float>) return static_cast<float>(high >> 8U) * 0x1p-24F;
  return static_cast<Float>(static_cast<double>((high >> 5U) << 26U | engine() >> 6U) * 0x1p-53);
}

template <class Float>
void draw(std::mt19937& engine, bool is_normal, Float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += 2) {
    if (i % kDrawsBetweenSignals == 0) check_signal();
    Float first = unit_interval<Float>(engine);
    Float second = unit_interval<Float>(engine);
    if (is_normal) {  // Box and Muller's transform.
      const Float radius = std::sqrt(-2 * std::log(1 - first));
      const Float angle = 2 * std::numbers::pi_v<Float> * second;
      first = radius * std::cos(angle);
      second = radius * std::sin(angle);
    }
    y[i] = first;
    if (i + 1 < count) y[i + 1] = second;
  }
}

void random_numbers(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  std::mt19937 engine = engine_for(attrs, operands);
  const bool is_normal = attrs.function == "normal";
  if (y.dtype == DType::f32)
    return draw(engine, is_normal, reinterpret_cast<float*>(y.data), product(y.shape));
  expect_call(y.dtype == DType::f64, attrs);
  draw(engine, is_normal, reinterpret_cast<double*>(y.data), product(y.shape));
}

constexpr Function kRandomFunctions[] = {{"normal", random_numbers}, {"uniform", random_numbers}};

}  // namespace

std::span<const Function> random_functions() { return kRandomFunctions; }

}  // namespace sprat::host
