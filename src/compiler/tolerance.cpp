#include "compiler/tolerance.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace sprat::compiler {
namespace {

// Beyond this a number is a mask's, and says nothing of the others' size.
constexpr double kSmallestMask = 1e30;
// The worst of a million normal errors is five times the usual one.
constexpr double kDeviationsAllowed = 6;
// With any usual tolerance this is below 1, so however noisy the model, a result of zeros does not pass.
constexpr double kMostShare = 0.7;

struct Spread {
  double mean = 0;
  double root_mean_square = 0;
  int64_t nonzero = 0;
};

template <class ValueAt>
Spread spread_of(int64_t count, const ValueAt& value_at) {
  Spread spread;
  double counted = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = value_at(i);
    if (!(std::abs(value) < kSmallestMask)) continue;
    ++counted;
    spread.mean += value;
    spread.root_mean_square += value * value;
    spread.nonzero += value != 0 ? 1 : 0;
  }
  spread.mean /= std::max(counted, 1.0);
  spread.root_mean_square = std::sqrt(spread.root_mean_square / std::max(counted, 1.0));
  return spread;
}

}  // namespace

double usual_tolerance(Coarseness coarseness) {
  // Above what sound back ends differ by, and below what a wrong kernel does.
  return coarseness == Coarseness::float32 ? 1e-3 : coarseness == Coarseness::sixteen_bits ? 0.1 : 0.25;
}

ir::Tensor jittered(const ir::Tensor& input, Coarseness coarseness) {
  if (!is_float(input.dtype())) return input;
  const float reach = coarseness == Coarseness::quantized ? 0x1p-5F : 0x1p-7F;
  std::seed_seq sequence(input.shape().begin(), input.shape().end());
  std::mt19937 generator(sequence);
  Memory memory(std::ssize(input.bytes()));
  visit_dtype(input.dtype(), [&]<class T>(std::type_identity<T>) {
    T* elements = reinterpret_cast<T*>(memory.data());
    for (int64_t i = 0, count = input.size(); i < count; ++i) {
      const float share = static_cast<float>(generator()) * 0x1p-31F - 1;
      elements[i] = T(static_cast<float>(input.number_at(i)) * (1 + reach * share));
    }
  });
  return {input.dtype(), input.shape(), std::move(memory)};
}

format::Expected expectation(ir::Tensor result, const ir::Tensor* echo, double tolerance,
                             Coarseness coarseness) {
  const int64_t count = result.size();
  const Spread own = spread_of(count, [&](int64_t i) { return result.number_at(i); });
  const Spread noise = spread_of(echo != nullptr && echo->shape() == result.shape() ? count : 0,
                                 [&](int64_t i) { return echo->number_at(i) - result.number_at(i); });
  const auto allowance = [&](double size) {
    return std::max(tolerance * size,
                    std::min(kDeviationsAllowed * noise.root_mean_square, kMostShare * size));
  };
  const DType dtype = result.dtype();
  format::Expected expected = {std::move(result)};
  if (is_float(dtype)) {
    // A sum that cancels has the error of its terms, so small elements get the allowance of a usual one.
    expected.absolute = static_cast<float>(allowance(own.root_mean_square > 0 ? own.root_mean_square : 1));
    expected.relative = static_cast<float>(tolerance);
  } else if (coarseness == Coarseness::quantized && is_integer(dtype) && size_of(dtype) <= 2) {
    // Steps from a zero point, which lies anywhere.
    const double variance = own.root_mean_square * own.root_mean_square - own.mean * own.mean;
    expected.absolute = static_cast<float>(1 + allowance(std::sqrt(std::max(0.0, variance))));
  } else {
    // Indices and truths have no near miss, but a close call may go either way.
    expected.strays = std::max(static_cast<int64_t>(std::min(tolerance, 1.0) * static_cast<double>(count)),
                               std::min(2 * noise.nonzero, count / 2));
  }
  return expected;
}

}  // namespace sprat::compiler
