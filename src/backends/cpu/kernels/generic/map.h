// Elementwise operators.
#pragma once

#include "backends/cpu/kernels/generic/functions.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {
namespace {

// A row of an operand. One that holds a single value is read from a vector of copies, without advancing.
class OperandRow {
 public:
  OperandRow(const MapBlock::Operand& operand, int64_t row)
      : data_(static_cast<const float*>(operand.data) + row * operand.row_stride), step_(operand.step) {
    if (step_ != 0) return;
    store(copies_, splat(*data_));
    data_ = copies_;
  }
  OperandRow(const OperandRow&) = delete;
  OperandRow& operator=(const OperandRow&) = delete;

  Vec at(int64_t index, int64_t count) const { return load(data_ + index * step_, count); }

 private:
  const float* data_;
  int64_t step_;
  float copies_[kLanes];
};

template <class Function>
inline void map_rows(const MapBlock& block, Function function) {
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const OperandRow x(block.inputs[0], row);
    float* output = static_cast<float*>(block.output) + row * columns;
    if constexpr (std::is_invocable_v<Function, Vec>) {
      each_vector(columns, [&](int64_t i, auto n) { store(output + i, function(x.at(i, n)), n); });
    } else {
      const OperandRow y(block.inputs[1], row);
      each_vector(columns,
                  [&](int64_t i, auto n) { store(output + i, function(x.at(i, n), y.at(i, n)), n); });
    }
  }
}

template <Vec (*Function)(Vec)>
[[gnu::flatten]] void map_unary(const MapBlock& block) {
  map_rows(block, [](Vec x) { return Function(x); });
}

template <Vec (*Function)(Vec, Vec)>
[[gnu::flatten]] void map_binary(const MapBlock& block) {
  map_rows(block, [](Vec x, Vec y) { return Function(x, y); });
}

[[gnu::flatten]] inline void map_clamp(const MapBlock& block) {
  map_rows(block, [low = splat(block.low), high = splat(block.high)](Vec x) { return clamp(x, low, high); });
}

// A larger angle stays in the result, where its size gives it away, until the C library takes it.
[[gnu::flatten, gnu::noinline]] inline void map_wave(const MapBlock& block, uint32_t quarter_turns) {
  Vec largest = {};
  map_rows(block, [&](Vec x) {
    largest = larger(abs(x), largest);
    return abs(x) > kLargestAngle ? x : wave(x, quarter_turns);
  });
  if (sum_of_lanes(largest > kLargestAngle ? splat(1) : Vec{})[0] == 0) return;
  auto* y = static_cast<float*>(block.output);
  for (int64_t i = 0; i < block.rows * block.columns; ++i) {
    if (__builtin_fabsf(y[i]) > kLargestAngle)
      y[i] = quarter_turns == 0 ? __builtin_sinf(y[i]) : __builtin_cosf(y[i]);
  }
}

inline void map_sin(const MapBlock& block) { map_wave(block, 0); }
inline void map_cos(const MapBlock& block) { map_wave(block, 1); }

template <bool Widens>
[[gnu::flatten]] void map_halves(const MapBlock& block) {
  using From = std::conditional_t<Widens, uint16_t, float>;
  using To = std::conditional_t<Widens, float, uint16_t>;
  const auto convert = [](const From* from, To* to) {
    Widens ? store(to, widen_halves(from)) : narrow_to_halves(to, load(from));
  };
  const MapBlock::Operand operand = block.inputs[0];
  for (int64_t row = 0; row < block.rows; ++row) {
    const From* x = static_cast<const From*>(operand.data) + row * operand.row_stride;
    To* y = static_cast<To*>(block.output) + row * block.columns;
    each_vector(block.columns, [&](int64_t i, int64_t n) {
      if (n == kLanes && operand.step == 1) return convert(x + i, y + i);
      From some[kLanes] = {};
      To results[kLanes];
      for (int64_t lane = 0; lane < n; ++lane) some[lane] = x[(i + lane) * operand.step];
      convert(some, results);
      __builtin_memcpy(y + i, results, n * sizeof(To));
    });
  }
}

inline Vec negated(Vec x) { return -x; }
inline Vec plus(Vec a, Vec b) { return a + b; }
inline Vec minus(Vec a, Vec b) { return a - b; }
inline Vec times(Vec a, Vec b) { return a * b; }
inline Vec over(Vec a, Vec b) { return a / b; }

constexpr MapKernels kMapKernels = {
    .abs = map_unary<abs>,
    .neg = map_unary<negated>,
    .sign = map_unary<sign>,
    .floor = map_unary<floor>,
    .ceil = map_unary<ceil>,
    .round = map_unary<round>,
    .sqrt = map_unary<sqrt>,
    .exp = map_unary<exp>,
    .log = map_unary<log>,
    .sin = map_sin,
    .cos = map_cos,
    .tanh = map_unary<tanh>,
    .erf = map_unary<erf>,
    .sigmoid = map_unary<sigmoid>,
    .clamp = map_clamp,
    .gelu = map_unary<gelu>,
    .gelu_tanh = map_unary<gelu_tanh>,
    .silu = map_unary<silu>,
    .hard_swish = map_unary<hard_swish>,
    .add = map_binary<plus>,
    .sub = map_binary<minus>,
    .mul = map_binary<times>,
    .div = map_binary<over>,
    .min = map_binary<min>,
    .max = map_binary<max>,
    .from_halves = map_halves<true>,
    .to_halves = map_halves<false>,
};

}  // namespace
}  // namespace sprat::cpu
