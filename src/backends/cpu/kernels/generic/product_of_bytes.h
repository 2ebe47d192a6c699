// Products of 8-bit integers with packed weights. Sums are exact, and wrap at 32 bits.
#pragma once

#include "backends/cpu/kernels/generic/quantize.h"
#include "backends/cpu/kernels/generic/strip.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

/// For a processor without a product of bytes that cannot saturate: the even bytes as int16, then the odd.
struct WidenedBytes : TilesOfWords<WidenedBytes> {
  static constexpr int kPlanes = 2;
  /// What the strip's bytes are less than the unsigned ones: 0, or 128 for an instruction that wants signs.
  static constexpr uint32_t kOffset = 0;
  static Bits weights(Bits words, int plane) { return signed_pair(words, plane); }
  static Bits add(Bits sums, uint32_t word, Bits weights) {
    return in_register(sums + pair_products(splat_bits(word), weights));
  }
};

template <class Dot>
class ByteProduct {
 public:
  explicit ByteProduct(const NarrowBlock& block)
      : block_(block),
        depth_(block.segments * block.depth),
        zero_point_(block.a_zero_point + (block.signed_a ? 128 : 0)),
        ahead_(block.next_b),
        ahead_step_(ahead_step_for(block.rows)) {}

  void run() {
    for (int64_t column = 0; column < block_.columns; column += kStripColumns) {
      const int64_t columns = at_most(kStripColumns, block_.columns - column);
      const std::byte* b = block_.b + column / kPanel * block_.panel_bytes;
      start_from_zero_point(b, columns);
      each_strip(block_.rows, [&](int64_t row, int64_t rows) {
        if (!sum_strip(b, row, rows, columns)) return;
        if (block_.b_zero_points != nullptr) take_off_zero_points(rows, column, columns);
        finish_sums<true>({reinterpret_cast<float*>(sums_[0]), kStripColumns, rows, columns},
                          moved(block_.finishing, row, column));
      });
    }
  }

 private:
  static constexpr int64_t kStripDepth = 4 * kStripWords;

  // The last line of a panel has the sums of its columns.
  void start_from_zero_point(const std::byte* b, int64_t columns) {
    for (int64_t i = 0; i < pieces(columns, kPanel) * kPanel; i += kLanes) {
      const std::byte* line = b + (i / kPanel + 1) * block_.panel_bytes - kLineBytes;
      store_bits(start_ + i, load_bits(line + i % kPanel * 4) * (Dot::kOffset - zero_point_));
    }
  }

  bool sum_strip(const std::byte* b, int64_t row, int64_t rows, int64_t columns) {
    for (uint32_t& sum : row_sums_) sum = 0;
    for (int64_t first = 0; first < depth_; first += kStripDepth) {
      if (first > 0 && first % (8 * kStripDepth) == 0 && signal_is_due()) return false;
      const int64_t count = at_most(kStripDepth, depth_ - first);
      gather(row, rows, first, count);
      StripTile tile = {.b = b + first / 4 * kLineBytes,
                        .panel_bytes = block_.panel_bytes,
                        .words = pieces(count, 4),
                        .start = first == 0 ? start_ : sums_[0],
                        .start_stride = first == 0 ? 0 : kStripColumns,
                        .sums = sums_[0],
                        .ahead = ahead_,
                        .ahead_step = ahead_step_};
      multiply_strip<Dot>(strip_, rows, columns, tile);
      ahead_ = tile.ahead;
    }
    return true;
  }

  [[gnu::noinline]] void gather(int64_t row, int64_t rows, int64_t first, int64_t count) {
    const uint32_t flip = ((block_.signed_a ? 0x80 : 0) ^ Dot::kOffset) * kEachByte;
    const auto* a = static_cast<const std::byte*>(block_.a);
    const int64_t readable = static_cast<const std::byte*>(block_.a_end) - a;
    const int64_t* starts = block_.row_offsets + row;
    // A run of whole words goes straight to its planes. What follows the last one meets weights of 0.
    const bool direct = block_.depth % 4 == 0 || block_.segments == 1;
    const bool splits = Dot::kPlanes == 2 && direct && block_.b_zero_points == nullptr;
    each_run(block_, first, count, [&](int64_t offset, int64_t position, int64_t run) {
      for (int64_t r = 0; r < rows; ++r) {
        const int64_t from = starts[r] + offset;
        std::byte* to = reinterpret_cast<std::byte*>(strip_.words[0][r]) + position;
        for (int64_t i = 0; i < run; i += kVectorBytes) {
          const Bits quads = (from + i + kVectorBytes <= readable ? load_bits(a + from + i)
                                                                  : load_end(a + from + i, run - i)) ^
                             flip;
          splits ? split(to + i, quads) : store_bits(to + i, quads);
        }
      }
    });
    for (int64_t r = 0; !splits && r < rows; ++r) {
      auto* bytes = reinterpret_cast<std::byte*>(strip_.words[0][r]);
      if (block_.b_zero_points != nullptr) row_sums_[r] += sum_of_bytes(bytes, count);
      for (int64_t i = 0; Dot::kPlanes == 2 && i < count; i += kVectorBytes)
        split(bytes + i, load_bits(bytes + i));
    }
  }

  [[gnu::noinline]] static Bits load_end(const std::byte* from, int64_t count) {
    Bits quads = {};
    __builtin_memcpy(&quads, from, at_most(count, kVectorBytes));
    return quads;
  }

  static void split(std::byte* to, Bits quads) {
    for (int plane = 0; plane < Dot::kPlanes; ++plane)
      store_bits(to + plane * sizeof(strip_.words[0]), unsigned_pair(quads, plane));
  }

  // Of the unsigned bytes that they stand for.
  static uint32_t sum_of_bytes(std::byte* bytes, int64_t count) {
    store_bits(bytes + count, splat_bits(Dot::kOffset * kEachByte));
    Bits sums = {};
    for (int64_t i = 0; i < count; i += kVectorBytes) {
      const Bits quads = load_bits(bytes + i) ^ (Dot::kOffset * kEachByte);
      sums += pair_products(unsigned_pair(quads, 0) + unsigned_pair(quads, 1), splat_bits(0x00010001));
    }
    return sum_of_words(sums);
  }

  [[gnu::noinline]] void take_off_zero_points(int64_t rows, int64_t column, int64_t columns) {
    const uint8_t* given = block_.b_zero_points;
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Bits bytes =
          block_.b_zero_point_step == 0 ? splat_bits(*given) : load_bytes(given + column + i, columns - i);
      const Bits zero_points = (bytes ^ (block_.signed_b ? 0x80U : 0U)) - 128;
      for (int64_t r = 0; r < rows; ++r) {
        const uint32_t centered = row_sums_[r] - static_cast<uint32_t>(depth_) * zero_point_;
        store_bits(sums_[r] + i, load_bits(sums_[r] + i) - zero_points * centered);
      }
    }
  }

  const NarrowBlock& block_;
  int64_t depth_;
  // Of `a` as unsigned bytes.
  uint32_t zero_point_;
  const std::byte* ahead_;
  int64_t ahead_step_;
  uint32_t row_sums_[kTileRows];
  alignas(kLineBytes) uint32_t start_[kStripColumns];
  alignas(kLineBytes) uint32_t sums_[kTileRows][kStripColumns];
  Strip<Dot::kPlanes> strip_;
};

template <class Dot>
void multiply_bytes(const NarrowBlock& block) {
  ByteProduct<Dot>(block).run();
}

}  // namespace
}  // namespace sprat::cpu
