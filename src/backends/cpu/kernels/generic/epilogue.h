// The epilogues that are too long to run in a tile's registers.
#pragma once

#include "backends/cpu/kernels/generic/functions.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {
namespace {

struct Bounds {
  Vec low;
  Vec high;
};

/// Of its clamp; without one, bounds that change nothing.
inline Bounds bounds_of(const Epilogue& epilogue) {
  if (epilogue.activation != Activation::clamp) return {splat(-kInfinity), splat(kInfinity)};
  return {splat(epilogue.low), splat(epilogue.high)};
}

/// Whether a kernel applies it to its sums before it stores them, or leaves it to finish().
inline bool fits_registers(const Epilogue& epilogue) {
  return epilogue.activation <= Activation::clamp && !epilogue.residual_last;
}

/// Whether finish() would change anything.
[[gnu::always_inline]] inline bool has_work(const Epilogue& epilogue) {
  return epilogue.residual != nullptr || epilogue.activation != Activation::none;
}

struct Rows {
  float* data;
  int64_t stride;
  int64_t count;
  int64_t length;
};

template <class Function>
[[gnu::flatten]] void finish_with(Rows rows, const Epilogue& epilogue, int64_t residual_start,
                                  Function activate) {
  for (int64_t row = 0; row < rows.count; ++row) {
    float* x = rows.data + row * rows.stride;
    if (epilogue.residual == nullptr) {
      each_vector(rows.length, [&](int64_t i, auto n) { store(x + i, activate(load(x + i, n)), n); });
      continue;
    }
    const float* residual = epilogue.residual + residual_start + row * epilogue.residual_stride;
    const bool last = epilogue.residual_last;
    for (int64_t i = 0; i < rows.length; i += kLanes) {
      const int64_t n = rows.length - i;
      const Vec value = load(x + i, n);
      const Vec other = load(residual + i, n);
      const Vec active = activate(last ? value : value + other);
      store(x + i, last ? active + other : active, n);
    }
  }
}

/// Applies the epilogue in place, to rows that start at this row and column of the residual.
[[gnu::noinline]] inline void finish(Rows rows, const Epilogue& epilogue, int64_t row = 0,
                                     int64_t column = 0) {
  const auto with = [&](auto activate) {
    finish_with(rows, epilogue, row * epilogue.residual_stride + column, activate);
  };
  switch (epilogue.activation) {
    case Activation::none: return with([](Vec x) { return x; });
    case Activation::clamp:
      return with(
          [low = splat(epilogue.low), high = splat(epilogue.high)](Vec x) { return clamp(x, low, high); });
    case Activation::gelu: return with([](Vec x) { return gelu(x); });
    case Activation::gelu_tanh: return with([](Vec x) { return gelu_tanh(x); });
    case Activation::silu: return with([](Vec x) { return silu(x); });
    case Activation::hard_swish: return with([](Vec x) { return hard_swish(x); });
    case Activation::sigmoid: return with([](Vec x) { return sigmoid(x); });
    case Activation::tanh: return with([](Vec x) { return tanh(x); });
  }
}

}  // namespace
}  // namespace sprat::cpu
