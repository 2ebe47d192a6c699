// Products of 4-bit weights with activations that are rounded to 8 bits, in runs with a scale each.
//
// A `Dot` has add_nibbles(sums, word, weights), which adds the products of four signed bytes with four
// weights below 16, eight times at most; and total(sums), which makes int32 of those.
#pragma once

#include "backends/cpu/kernels/generic/block_scales.h"
#include "backends/cpu/kernels/generic/epilogue.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr uint32_t kLowNibbles = 0x0F0F0F0F;

/// Keeps two sums of 16 bits in a word, which eight such products cannot overflow.
struct NibblesInShorts {
  static Bits add_nibbles(Bits sums, uint32_t word, Bits weights) {
    const Vec products = dot_small_bytes(from_bits(weights), from_bits(splat_bits(word)));
    return in_register(reinterpret_cast<Bits>(reinterpret_cast<UnsignedShorts>(sums) +
                                              reinterpret_cast<UnsignedShorts>(products)));
  }
  static Bits total(Bits sums) { return sum_of_shorts(sums); }
};

[[gnu::flatten]] inline void round_runs(const float* x, int64_t runs, RoundedRun* result) {
  constexpr int kVectors = kRoundedRun / kLanes;
  for (RoundedRun* run = result; run != result + runs; ++run, x += kRoundedRun) {
    // Compared as integers, so that a NaN is the largest and reaches the result through the scale.
    const auto larger_size = [](Vec a, Vec b) {
      return from_bits(bits_of(a) > bits_of(b) ? bits_of(a) : bits_of(b));
    };
    Vec largest = {};
#pragma GCC unroll 8
    for (int64_t v = 0; v < kVectors; ++v) largest = larger_size(largest, abs(load(x + v * kLanes)));
    const Vec scale = across_lanes(largest, larger_size) / 127;
    // Below this the reciprocal would overflow, so such a run counts as zeros.
    const Vec inverse = scale > 0x1p-126F ? 1 / scale : Vec{};
    Vec sum = {};
#pragma GCC unroll 8
    for (int64_t v = 0; v < kVectors; ++v) {
      const Vec shifted = load(x + v * kLanes) * inverse + kRounder;
      store_bytes(run->steps + v * kLanes, bits_of(shifted), kLanes);
      sum += shifted - kRounder;
    }
    run->scale = scale[0];
    run->sum = sum_of_lanes(sum)[0] * scale[0];
  }
}

template <class Dot, int Rows, int Vectors>
[[gnu::noinline]] void multiply_nibble_tile(const NarrowBlock& block, int64_t row, int64_t column) {
  constexpr int64_t kRunWords = kRoundedRun / 8;
  // Far enough to hide the way from memory.
  constexpr int64_t kBytesAhead = 2048;
  const BlockScales blocks = block.blocks;
  const int64_t panel_bytes = block.panel_bytes;
  const int64_t runs_of_block = blocks.size / kRoundedRun;
  const std::byte* b = block.b + column / kPanel * panel_bytes;
  const RoundedRun* runs[Rows];
  Vec results[Rows][Vectors] = {};
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r)
    runs[r] = static_cast<const RoundedRun*>(block.a) + block.row_offsets[row + r];

  for (int64_t run = 0, index = 0, left = runs_of_block; run < block.depth; ++run) {
    Bits sums[Rows][Vectors] = {};
#pragma GCC unroll 4
    for (int64_t word = 0; word < kRunWords; ++word, b += kLineBytes) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; v += kPanelVectors)
        __builtin_prefetch(b + v / kPanelVectors * panel_bytes + kBytesAhead);
#pragma GCC unroll 2
      for (int64_t half = 0; half < 2; ++half) {
        Bits weights[Vectors];
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v)
          weights[v] = load_bits(b + v / kPanelVectors * panel_bytes + v % kPanelVectors * kVectorBytes) >>
                           (4 * half) &
                       kLowNibbles;
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) {
          const uint32_t steps = word_at(runs[r][run].steps + 8 * word + 4 * half);
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) sums[r][v] = Dot::add_nibbles(sums[r][v], steps, weights[v]);
        }
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const int64_t place = place_in_table(blocks, index, column, v);
      const Vec scale = scales_at(blocks, place);
      const Vec offset = -to_floats(zero_points_at(blocks, place));
#pragma GCC unroll 4
      for (int r = 0; r < Rows; ++r) {
        const Vec product =
            fma(to_floats(Dot::total(sums[r][v])), splat(runs[r][run].scale), offset * runs[r][run].sum);
        results[r][v] = fma(product, scale, results[r][v]);
      }
    }
    if (--left == 0) {
      left = runs_of_block;
      ++index;
    }
  }

  const Finishing& how = block.finishing;
  float* output = reinterpret_cast<float*>(how.output) + row * how.output_stride;
#pragma GCC unroll 4
  for (int64_t v = 0; v < Vectors; ++v) {
    const int64_t first = column + v * kLanes;
    if (first >= block.columns) break;
    const Vec bias = how.bias != nullptr ? load(how.bias + first) : Vec{};
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r)
      store(output + r * how.output_stride + first, results[r][v] + bias, block.columns - first);
  }
}

/// `a` is of RoundedRun, in which its offsets and its depth count.
template <class Dot>
void multiply_nibbles(const NarrowBlock& block) {
  constexpr int kRows = kTileRows < 4 ? kTileRows : 4;
  constexpr int64_t kLongRow = 256;
  const Finishing& how = block.finishing;
  for (int64_t row = 0; row < block.rows; row += kRows) {
    const int64_t rows = at_most(kRows, block.rows - row);
    for (int64_t column = 0; column < block.columns; column += kTilePanels * kPanel) {
      if (block.depth > kLongRow && signal_is_due()) return;
      with_constant<kRows>(rows, [&](auto height) {
        if (block.columns - column > (kTilePanels - 1) * kPanel)
          return multiply_nibble_tile<Dot, height.value, kTileVectors>(block, row, column);
        for (int64_t first = column; first < block.columns; first += kPanel)
          multiply_nibble_tile<Dot, height.value, kPanelVectors>(block, row, first);
      });
    }
    if (has_work(how.epilogue)) {
      finish({reinterpret_cast<float*>(how.output) + row * how.output_stride, how.output_stride, rows,
              block.columns},
             how.epilogue, row);
    }
  }
}

}  // namespace
}  // namespace sprat::cpu
