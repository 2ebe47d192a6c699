// Matrix products of 16-bit integers, two to an element, with sums that wrap at 32 bits.
#pragma once

#include "backends/cpu/kernels/generic/vector.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {
namespace {

// Rows past the last one compute that one again, which spares the code a tile for each height.
template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_pair_tile(const ProductBlock& block, int64_t row, int64_t column) {
  const float* rows[Rows];
  float* results[Rows];
  Bits sums[Rows][Vectors] = {};
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    const int64_t line = at_most(row + r, block.rows - 1);
    rows[r] = block.a + (block.row_offsets ? block.row_offsets[line] : line * block.a_stride);
    results[r] = block.c + line * block.c_stride + column;
  }
  const int64_t panel_stride = block.panel_stride;
  const float* b = block.b + column / kPanel * panel_stride + column % kPanel;
  for (int64_t segment = 0; segment < block.segments; ++segment) {
    int64_t k = block.segment_offsets ? block.segment_offsets[segment] : 0;
#pragma GCC unroll 1
    for (const int64_t end = k + block.depth; k != end; ++k, b += kPanel) {
      Vec weights[Vectors];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        weights[v] = load(b + v * kLanes / kPanel * panel_stride + v * kLanes % kPanel);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        uint32_t pair = 0;
        __builtin_memcpy(&pair, rows[r] + k, sizeof(pair));
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] += bits_of(dot_pairs(from_bits(Bits{} + pair), weights[v]));
      }
    }
  }
  Bits tile[Rows][Vectors];
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i) tile[i / Vectors][i % Vectors] = sums[i / Vectors][i % Vectors];
  for (int64_t i = 0; i < at_most(Rows, block.rows - row) * Vectors; ++i) {
    const int64_t first = i % Vectors * kLanes;
    const int64_t lanes = block.columns - column - first;
    float* c = results[i / Vectors] + first;
    const Bits earlier = block.accumulate ? bits_of(load(c, lanes)) : Bits{};
    store(c, from_bits(tile[i / Vectors][i % Vectors] + earlier), lanes);
  }
}

inline void multiply_pairs(const ProductBlock& block) {
  constexpr int64_t kWidth = int64_t{kTileVectors} * kLanes;
  for (int64_t row = 0; row < block.rows; row += kTileRows) {
    const auto wide = row + 1 == block.rows ? multiply_pair_tile<1, kTileVectors>
                                            : multiply_pair_tile<kTileRows, kTileVectors>;
    int64_t column = 0;
    for (; block.columns - column > kWidth - kLanes; column += kWidth) wide(block, row, column);
    for (; column < block.columns; column += kLanes) multiply_pair_tile<kTileRows, 1>(block, row, column);
  }
}

}  // namespace
}  // namespace sprat::cpu
