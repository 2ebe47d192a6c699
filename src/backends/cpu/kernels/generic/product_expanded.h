// Products of floats with narrow weights, which become floats only in the nearest caches: a piece at a
// time for many rows, and a vector at a time for one.
#pragma once

#include "backends/cpu/kernels/generic/block_scales.h"
#include "backends/cpu/kernels/generic/product.h"
#include "backends/cpu/kernels/generic/quantize.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr int64_t kExpandedDepth = 256;

template <Encoding Kind>
constexpr int64_t kBitsOf = Kind == Encoding::nibbles ? 4
                            : Kind == Encoding::bytes ? 8
                                                      : 16;

// The weights at one depth, as `Vectors` vectors from `column` on.
template <Encoding Kind, int Vectors>
class Expander {
 public:
  static constexpr int kPerWord = Kind == Encoding::nibbles   ? 8
                                  : Kind == Encoding::bytes   ? 4
                                  : Kind == Encoding::bfloats ? 2
                                                              : 1;
  static constexpr bool kScaled = kPerWord > 2;

  Expander(const NarrowBlock& block, int64_t column)
      : b_(block.b + column / kPanel * block.panel_bytes), panel_bytes_(block.panel_bytes) {}

  /// Integers come unsigned. `member` is the place along the depth within the word.
  [[gnu::always_inline]] Bits at(int64_t word, int member, int v) const {
    const std::byte* panel = b_ + v / kPanelVectors * panel_bytes_;
    const int64_t lane = v % kPanelVectors * int64_t{kLanes};
    if constexpr (Kind == Encoding::halves) return bits_of(widen_halves(panel + 2 * (word * kPanel + lane)));
    const Bits words = load_bits(panel + word * kLineBytes + 4 * lane);
    if constexpr (Kind == Encoding::bfloats) return member == 0 ? words << 16 : words & 0xFFFF0000;
    if constexpr (Kind == Encoding::bytes) return (words ^ (0x80 * kEachByte)) >> (8 * member) & 0xFF;
    return words >> (member % 4 * 8 + member / 4 * 4) & 0xF;
  }

  [[gnu::always_inline]] void fetch_ahead(int64_t word) const {
    constexpr int64_t kBytesAhead = 1024;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; v += kPanelVectors) {
      __builtin_prefetch(b_ + v / kPanelVectors * panel_bytes_ +
                         word * (Kind == Encoding::halves ? kLineBytes / 2 : kLineBytes) + kBytesAhead);
    }
  }

 private:
  const std::byte* b_;
  int64_t panel_bytes_;
};

// Calls `use(k - first, v, weights)` for each depth k from `first` up to `end`. With scales, both start a
// word.
template <Encoding Kind, int Vectors, class Use>
[[gnu::always_inline]] inline void each_weight(const NarrowBlock& block, int64_t column, int64_t first,
                                               int64_t end, Use use) {
  using Source = Expander<Kind, Vectors>;
  const Source source(block, column);
  if constexpr (Source::kScaled) {
    const BlockScales blocks = block.blocks;
    for (int64_t k = first, index = first / blocks.size; k < end; ++index) {
      Vec scales[Vectors];
      Bits zero_points[Vectors];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        const int64_t place = place_in_table(blocks, index, column, v);
        scales[v] = scales_at(blocks, place);
        zero_points[v] = zero_points_at(blocks, place);
      }
      for (const int64_t last = at_most(end, (index + 1) * blocks.size); k < last; k += Source::kPerWord) {
        const auto word = static_cast<int64_t>(static_cast<uint64_t>(k) / Source::kPerWord);
        source.fetch_ahead(word);
#pragma GCC unroll 8
        for (int member = 0; member < Source::kPerWord; ++member) {
#pragma GCC unroll 8
          for (int v = 0; v < Vectors; ++v)
            use(k - first + member, v, to_floats(source.at(word, member, v) - zero_points[v]) * scales[v]);
        }
      }
    }
  } else {
    for (int64_t k = first; k < end; ++k) {
      const auto word = static_cast<int64_t>(static_cast<uint64_t>(k) / Source::kPerWord);
      source.fetch_ahead(word);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) use(k - first, v, from_bits(source.at(word, k & 1, v)));
    }
  }
}

template <Encoding Kind>
[[gnu::noinline]] void expand_panel(const NarrowBlock& block, int64_t column, int64_t first, int64_t end,
                                    float* panel) {
  each_weight<Kind, kPanelVectors>(
      block, column, first, end, [panel](int64_t k, int64_t v, Vec weights) __attribute__((always_inline)) {
        store(panel + k * kPanel + v * kLanes, weights);
      });
}

// The sums are those of `multiply`, so a row's result does not depend on how many rows there are.
template <Encoding Kind>
[[gnu::noinline]] void multiply_one_row(const NarrowBlock& block, int64_t column) {
  constexpr int kVectors = 4;
  const Finishing& how = block.finishing;
  const float* a = static_cast<const float*>(block.a) + block.row_offsets[0] + block.segment_offsets[0];
  Vec sums[kVectors];
#pragma GCC unroll 8
  for (int64_t v = 0; v < kVectors; ++v)
    sums[v] = how.bias != nullptr ? load(how.bias + column + v * kLanes) : Vec{};
  each_weight<Kind, kVectors>(
      block, column, 0, block.depth, [&](int64_t k, int64_t v, Vec weights) __attribute__((always_inline)) {
        sums[v] = fma(splat(a[k]), weights, sums[v]);
      });
#pragma GCC unroll 8
  for (int64_t v = 0; v < kVectors; ++v)
    store(reinterpret_cast<float*>(how.output) + column + v * kLanes, sums[v]);
}

template <Encoding Kind>
void multiply_expanding(const NarrowBlock& block) {
  constexpr int64_t kLongestRow = 16384;
  constexpr int64_t kRowColumns = 4 * int64_t{kLanes};
  const Finishing& how = block.finishing;
  auto* output = reinterpret_cast<float*>(how.output);
  int64_t column = 0;
  if (block.rows == 1 && block.segments == 1 && block.depth <= kLongestRow) {
    for (; column + kRowColumns <= block.columns; column += kRowColumns)
      multiply_one_row<Kind>(block, column);
    if (has_work(how.epilogue)) finish({output, 0, 1, column}, how.epilogue);
  }

  constexpr int64_t kWidth = kTilePanels * kPanel;
  alignas(kLineBytes) float expanded[kTilePanels][kExpandedDepth * kPanel];
  const int64_t depth = block.segments * block.depth;
  ProductBlock piece = {.rows = block.rows,
                        .row_offsets = block.row_offsets,
                        .b = expanded[0],
                        .panel_stride = kExpandedDepth * kPanel,
                        .next_panel_stride = block.panel_bytes / 4,
                        .c_stride = how.output_stride};
  // A piece is some whole segments, or a part of one.
  for (int64_t first = 0, count = 0; column < block.columns && first < depth;
       first += piece.segments * piece.depth) {
    if (++count % 4 == 0 && signal_is_due()) return;
    const int64_t segment = first / block.depth;
    const int64_t within = first % block.depth;
    piece.a = static_cast<const float*>(block.a) + within;
    piece.segment_offsets = block.segment_offsets + segment;
    piece.depth = at_most(kExpandedDepth, block.depth - within);
    piece.segments =
        piece.depth == block.depth ? at_most(kExpandedDepth / block.depth, block.segments - segment) : 1;
    piece.accumulate = first > 0;
    const int64_t end = first + piece.segments * piece.depth;
    const auto source_of = [&](int64_t left, int64_t k) {
      return block.b + left / kPanel * block.panel_bytes + k * kPanel * kBitsOf<Kind> / 8;
    };
    for (int64_t left = column; left < block.columns; left += kWidth) {
      piece.columns = at_most(kWidth, block.columns - left);
      for (int64_t panel = 0; panel * kPanel < piece.columns; ++panel)
        expand_panel<Kind>(block, left + panel * kPanel, first, end, expanded[panel]);
      const std::byte* next = left + kWidth < block.columns ? source_of(left + kWidth, first)
                              : end < depth                 ? source_of(column, end)
                                                            : block.next_b;
      piece.next_b = reinterpret_cast<const float*>(next);
      piece.bias = how.bias != nullptr ? how.bias + left : nullptr;
      piece.c = output + left;
      if (end == depth) piece.epilogue = moved(how, 0, left).epilogue;
      multiply(piece);
    }
  }
}

inline void multiply_expanded(const NarrowBlock& block) {
  switch (block.encoding) {
    case Encoding::halves: return multiply_expanding<Encoding::halves>(block);
    case Encoding::bfloats: return multiply_expanding<Encoding::bfloats>(block);
    case Encoding::bytes: return multiply_expanding<Encoding::bytes>(block);
    case Encoding::nibbles: return multiply_expanding<Encoding::nibbles>(block);
  }
}

}  // namespace
}  // namespace sprat::cpu
