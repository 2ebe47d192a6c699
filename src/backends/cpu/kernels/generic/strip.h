// Products whose left operand is first gathered into a strip: a few rows of words, each of which holds
// several neighbours along the depth, as the words of the weights do.
//
// A `Dot` says how an instruction set multiplies such words. It takes each in kTurns turns, one for each
// plane of the strip:
//   right(words, turn)   what that turn uses of the weights
//   add(sums, a, right)
#pragma once

#include "backends/cpu/kernels/generic/narrow_vector.h"
#include "backends/cpu/kernels/narrow_block.h"

namespace sprat::cpu {
namespace {

// With its sums, a strip takes less than the first cache.
constexpr int64_t kStripWords = 256;
constexpr int64_t kStripColumns = 256;

struct Strip {
  // With room for the last vector that is gathered, and for one of zeros behind it.
  alignas(kLineBytes) uint32_t words[2][kTileRows][kStripWords + 2 * kPanel];
  // See exact_bytes.h.
  bool is_widened;
  int64_t listed;
  uint8_t lines[kStripWords];
  uint32_t excess[kTileRows];
};

struct StripTile {
  const std::byte* b;
  int64_t panel_bytes;
  int64_t words;
  /// The sums start from these, which are `start_stride` a row apart.
  const uint32_t* start;
  int64_t start_stride;
  uint32_t* sums;
  int64_t sums_stride;
  const std::byte* ahead;
  int64_t ahead_step;
};

template <int Rows, int Vectors>
class WordTile {
 public:
  [[gnu::always_inline]] WordTile(const Strip& strip, const StripTile& tile)
      : strip_(strip),
        b_(tile.b),
        panel_bytes_(tile.panel_bytes),
        ahead_(tile.ahead),
        ahead_step_(tile.ahead_step) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i)
      sums_[i / Vectors][i % Vectors] =
          load_bits(tile.start + i / Vectors * tile.start_stride + i % Vectors * kLanes);
  }

  template <class Dot>
  [[gnu::always_inline]] void add_lines(int64_t count) {
    int64_t k = 0;
    do {
      __builtin_prefetch(ahead_, 0, 2);
      ahead_ += ahead_step_;
      add_line<Dot>(k, 0);
    } while (++k < count);
  }

  template <class Dot>
  [[gnu::always_inline]] void add_line(int64_t k, int plane) {
    const std::byte* line = b_ + k * kLineBytes;
#pragma GCC unroll 2
    for (int turn = 0; turn < Dot::kTurns; ++turn) {
      // The words are loaded again for each turn, since no register is free to keep them.
      if (turn > 0) asm volatile("" ::: "memory");
      Bits weights[Vectors];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        weights[v] = Dot::right(
            load_bits(line + v / kPanelVectors * panel_bytes_ + v % kPanelVectors * kVectorBytes), turn);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Bits left = splat_bits(strip_.words[plane + turn][r][k]);
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v) sums_[r][v] = Dot::add(sums_[r][v], left, weights[v]);
      }
    }
  }

  [[gnu::always_inline]] void subtract(const uint32_t* by_row) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) sums_[i / Vectors][i % Vectors] -= by_row[i / Vectors];
  }

  [[gnu::always_inline]] void write(uint32_t* result, int64_t stride) const {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i)
      store_bits(result + i / Vectors * stride + i % Vectors * kLanes, sums_[i / Vectors][i % Vectors]);
  }

 private:
  const Strip& strip_;
  const std::byte* b_;
  int64_t panel_bytes_;
  const std::byte* ahead_;
  int64_t ahead_step_;
  Bits sums_[Rows][Vectors];
};

/// What a Dot has unless it says otherwise: it takes whole words, line after line.
template <class Dot>
struct PlainDot {  // NOLINT(bugprone-crtp-constructor-accessibility): it has only static members.
  static constexpr int kTurns = 1;
  /// What the strip's bytes are less than the unsigned ones: 0, or 128 for an instruction that wants signs.
  static constexpr uint32_t kOffset = 0;
  /// Gets the bytes in the first plane, with zeros behind them.
  static void prepare(Strip& /*strip*/, int64_t /*rows*/, int64_t /*words*/) {}
  static Bits right(Bits words, int /*turn*/) { return words; }

  template <int Rows, int Vectors>
  [[gnu::noinline]] static void multiply(const Strip& strip, const StripTile& tile) {
    WordTile<Rows, Vectors> sums(strip, tile);
    sums.template add_lines<Dot>(tile.words);
    sums.write(tile.sums, tile.sums_stride);
  }
};

/// Adds the strip's products with `columns` of the weights, and moves `tile` on.
template <class Dot>
void multiply_strip(const Strip& strip, int64_t rows, int64_t columns, StripTile& tile) {
  with_constant<kTileRows>(rows, [&](auto height) {
    for (int64_t left = pieces(columns, kPanel); left > 0; left -= kTilePanels) {
      with_constant<kTilePanels>(left, [&](auto panels) {
        Dot::template multiply<height.value, panels.value * kPanelVectors>(strip, tile);
      });
      tile.b += kTilePanels * tile.panel_bytes;
      tile.start += kTilePanels * kPanel;
      tile.sums += kTilePanels * kPanel;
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
  return pieces(kTilePanels * kLineBytes, pieces(rows, kTileRows));
}

}  // namespace
}  // namespace sprat::cpu
