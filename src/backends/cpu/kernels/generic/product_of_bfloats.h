// Products in bfloat16 with float sums, for a processor that has them. Besides what strip.h asks, the `Dot`
// has round(to, floats), which writes a vector of floats as bfloat16.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"
#include "backends/cpu/kernels/generic/strip.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

template <class Dot>
[[gnu::noinline]] void gather_bfloats(const NarrowBlock& block, int64_t row, int64_t rows, int64_t first,
                                      int64_t count, Strip& strip) {
  each_run(block, first, count, [&](int64_t offset, int64_t position, int64_t run) {
    for (int64_t r = 0; r < rows; ++r) {
      const float* from = static_cast<const float*>(block.a) + block.row_offsets[row + r] + offset;
      std::byte* to = reinterpret_cast<std::byte*>(strip.words[0][r]) + 2 * position;
      each_vector(run, [&](int64_t i, auto n) { Dot::round(to + 2 * i, load(from + i, n)); });
    }
  });
  // An odd one out meets a weight of 0, and so must not be NaN.
  for (int64_t r = 0; count % 2 != 0 && r < rows; ++r) strip.words[0][r][count / 2] &= 0xFFFF;
}

template <class Dot>
void multiply_bfloats(const NarrowBlock& block) {
  constexpr int64_t kStripDepth = 2 * kStripWords;
  const Finishing& how = block.finishing;
  const int64_t depth = block.segments * block.depth;
  const std::byte* ahead = block.next_b;
  Strip strip;
  alignas(kLineBytes) uint32_t bias[kStripColumns];
  alignas(kLineBytes) uint32_t sums[kTileRows][kStripColumns];
  for (int64_t column = 0; column < block.columns; column += kStripColumns) {
    const int64_t columns = at_most(kStripColumns, block.columns - column);
    for (int64_t i = 0; i < pieces(columns, kPanel) * kPanel; i += kLanes)
      store(bias + i, how.bias != nullptr ? load(how.bias + column + i) : Vec{});
    each_strip(block.rows, [&](int64_t row, int64_t rows) {
      for (int64_t first = 0; first < depth; first += kStripDepth) {
        if (first > 0 && first % (16 * kStripDepth) == 0 && signal_is_due()) return;
        const int64_t count = at_most(kStripDepth, depth - first);
        gather_bfloats<Dot>(block, row, rows, first, count, strip);
        StripTile tile = {.b = block.b + column / kPanel * block.panel_bytes + first / 2 * kLineBytes,
                          .panel_bytes = block.panel_bytes,
                          .words = pieces(count, 2),
                          .start = first == 0 ? bias : sums[0],
                          .start_stride = first == 0 ? 0 : kStripColumns,
                          .sums = sums[0],
                          .sums_stride = kStripColumns,
                          .ahead = ahead,
                          .ahead_step = ahead_step_for(block.rows)};
        multiply_strip<Dot>(strip, rows, columns, tile);
        ahead = tile.ahead;
      }
      const Rows result = {reinterpret_cast<float*>(how.output) + row * how.output_stride + column,
                           how.output_stride, rows, columns};
      for (int64_t r = 0; r < rows; ++r)
        each_vector(columns, [&](int64_t i, auto n) {
          store(result.data + r * result.stride + i, load(sums[r] + i), n);
        });
      if (has_work(how.epilogue)) finish(result, how.epilogue, row, column);
    });
  }
}

}  // namespace
}  // namespace sprat::cpu
