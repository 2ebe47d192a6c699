// Products of a few rows with a matrix whose columns are each dense, so that it need not be packed.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"

namespace sprat::cpu {
namespace {

inline void fetch_row(const float* row, int64_t length) {
  for (int64_t i = 0; i < length; i += kPanel) __builtin_prefetch(row + i, 0, 2);
}

template <int Count>
void dot_rows(const ProductBlock& block) {
  // Far enough to hide the way from memory. Longer columns are streams that the processor sees by itself.
  constexpr int64_t kColumnsAhead = 16;
  const int64_t depth = block.depth;
  const int64_t fetched = at_most(depth, 8 * kPanel);
  for (int64_t column = 0; column < block.columns; ++column) {
    const float* b = block.b + column * block.b_stride;
    fetch_row(b + kColumnsAhead * block.b_stride, fetched);
    if (block.next_b != nullptr) fetch_row(block.next_b + column * block.panel_stride, fetched);
    Vec sums[Count] = {};
    each_vector(depth, [&](int64_t i, auto n) {
      const Vec piece = load(b + i, n);
#pragma GCC unroll 4
      for (int r = 0; r < Count; ++r)
        sums[r] = fma(piece, load(block.a + r * block.a_stride + i, n), sums[r]);
    });
    const float bias = block.bias != nullptr ? block.bias[column] : 0;
#pragma GCC unroll 4
    for (int r = 0; r < Count; ++r) block.c[r * block.c_stride + column] = sum_of_lanes(sums[r])[0] + bias;
  }
}

[[gnu::noinline]] inline void dot(const ProductBlock& block) {
  with_constant<kFewRows>(block.rows, [&](auto rows) { dot_rows<rows.value>(block); });
  if (has_work(block.epilogue)) finish({block.c, block.c_stride, block.rows, block.columns}, block.epilogue);
}

}  // namespace
}  // namespace sprat::cpu
