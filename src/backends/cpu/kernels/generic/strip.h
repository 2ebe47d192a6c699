// Products whose left operand is first gathered into a strip: a few rows of words, each of which holds
// several neighbours along the depth, as the words of the weights do.
//
// A `Dot` says how an instruction set multiplies such words. It takes each in kPlanes turns:
//   weights(words, plane)      what of the weights that turn uses
//   add(sums, word, weights)   adds the products with a word of the strip's plane
#pragma once

#include "backends/cpu/kernels/generic/narrow_vector.h"
#include "backends/cpu/kernels/narrow_block.h"

namespace sprat::cpu {
namespace {

constexpr int kPanelVectors = kPanel / kLanes;
constexpr int kPanelsOfTile = kTileVectors / kPanelVectors;
// With its sums, a strip takes less than the first cache.
constexpr int64_t kStripWords = 256;
constexpr int64_t kStripColumns = 256;

template <int Planes>
struct Strip {
  // With room for the last vector that is gathered, and for one of zeros behind it.
  alignas(kLineBytes) uint32_t words[Planes][kTileRows][kStripWords + 2 * kPanel];
};

struct StripTile {
  const std::byte* b;
  int64_t panel_bytes;
  int64_t words;
  /// The sums start from these, which are `start_stride` a row apart.
  const uint32_t* start;
  int64_t start_stride;
  /// [row][kStripColumns]
  uint32_t* sums;
  const std::byte* ahead;
  int64_t ahead_step;
};

template <class Dot, int Rows, int Vectors>
[[gnu::noinline]] void multiply_strip_tile(const Strip<Dot::kPlanes>& strip, const StripTile& tile) {
  Bits sums[Rows][Vectors];
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i)
    sums[i / Vectors][i % Vectors] =
        load_bits(tile.start + i / Vectors * tile.start_stride + i % Vectors * kLanes);
  const std::byte* b = tile.b;
  const std::byte* ahead = tile.ahead;
  const int64_t panel_bytes = tile.panel_bytes;
  const int64_t ahead_step = tile.ahead_step;
  const int64_t words = tile.words;
  int64_t k = 0;
  do {
    __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 2
    for (int plane = 0; plane < Dot::kPlanes; ++plane) {
      // The words are loaded again for each plane, since no register is free to keep them.
      if (plane > 0) asm volatile("" ::: "memory");
      Bits weights[Vectors];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        weights[v] = Dot::weights(
            load_bits(b + v / kPanelVectors * panel_bytes + v % kPanelVectors * kVectorBytes), plane);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] = Dot::add(sums[r][v], strip.words[plane][r][k], weights[v]);
      }
    }
    b += kLineBytes;
    ahead += ahead_step;
  } while (++k < words);
  uint32_t* result = tile.sums;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i)
    store_bits(result + i / Vectors * kStripColumns + i % Vectors * kLanes, sums[i / Vectors][i % Vectors]);
}

/// The usual way to multiply a tile. A Dot may have its own.
template <class Dot>
struct TilesOfWords {
  template <int Rows, int Vectors, class AnyStrip>
  static void multiply(const AnyStrip& strip, const StripTile& tile) {
    multiply_strip_tile<Dot, Rows, Vectors>(strip, tile);
  }
};

/// Adds the strip's products with `columns` of the weights, and moves `tile.ahead` on.
template <class Dot>
void multiply_strip(const Strip<Dot::kPlanes>& strip, int64_t rows, int64_t columns, StripTile& tile) {
  with_constant<kTileRows>(rows, [&](auto height) {
    for (int64_t left = pieces(columns, kPanel); left > 0; left -= kPanelsOfTile) {
      with_constant<kPanelsOfTile>(left, [&](auto panels) {
        Dot::template multiply<height.value, panels.value * kPanelVectors>(strip, tile);
      });
      tile.b += kPanelsOfTile * tile.panel_bytes;
      tile.start += kPanelsOfTile * kPanel;
      tile.sums += kPanelsOfTile * kPanel;
      tile.ahead += tile.words * tile.ahead_step;
    }
  });
}

/// Calls `copy(offset in a row of a, position in the strip, count)` for the runs that make up `count`
/// elements of the depth from `first` on.
template <class Copy>
[[gnu::always_inline]] inline void each_run(const NarrowBlock& block, int64_t first, int64_t count,
                                            Copy copy) {
  int64_t segment = first == 0 ? 0 : first / block.depth;
  int64_t within = first - segment * block.depth;
  for (int64_t done = 0; done < count; ++segment, within = 0) {
    const int64_t run = at_most(block.depth - within, count - done);
    copy(block.segment_offsets[segment] + within, done, run);
    done += run;
  }
}

/// Strips of nearly equal height: a last one of a row or two would leave the multipliers idle.
template <class Body>
[[gnu::always_inline]] inline void each_strip(int64_t rows, Body body) {
  const int64_t strips = pieces(rows, kTileRows);
  const int64_t height = rows / strips;
  const int64_t taller = rows % strips;
  for (int64_t index = 0, row = 0; index < strips; ++index) {
    const int64_t count = height + (index < taller ? 1 : 0);
    body(row, count);
    row += count;
  }
}

/// How far a tile fetches ahead with each word, so that the strips together fetch as much as each reads.
inline int64_t ahead_step_for(int64_t rows) {
  return pieces(kPanelsOfTile * kLineBytes, pieces(rows, kTileRows));
}

}  // namespace
}  // namespace sprat::cpu
