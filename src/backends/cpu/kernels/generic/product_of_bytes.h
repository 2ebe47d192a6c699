// Products of 8-bit integers with packed weights. Sums are exact, and wrap at 32 bits.
#pragma once

#include "backends/cpu/kernels/generic/quantize.h"
#include "backends/cpu/kernels/generic/strip.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// A vector of ones and one of zeros, between which a mask of the first bytes is loaded.
constexpr struct FirstBytes {
  uint8_t bytes[2 * kVectorBytes] = {};
  constexpr FirstBytes() {
    for (int i = 0; i < kVectorBytes; ++i) bytes[i] = 0xFF;
  }
} kFirstBytes;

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
      stride_ = pieces(columns, kPanel) * kPanel;
      // Narrow strips are finished several at a time, which repays setting that up.
      int64_t waiting = 0;
      each_strip(block_.rows, [&](int64_t row, int64_t rows) {
        uint32_t* sums = sums_ + waiting * stride_;
        if (!sum_strip(b, row, rows, sums)) return;
        if (block_.b_zero_points != nullptr) take_off_zero_points(sums, rows, column, columns);
        waiting += rows;
        if (row + rows < block_.rows && (waiting + kTileRows) * stride_ <= kHeldSums) return;
        finish_sums<true>({reinterpret_cast<float*>(sums_), stride_, waiting, columns},
                          moved(block_.finishing, row + rows - waiting, column));
        waiting = 0;
      });
    }
  }

 private:
  static constexpr int64_t kStripDepth = 4 * kStripWords;
  static constexpr int64_t kHeldSums = 2 * kTileRows * kStripColumns;

  // The last line of a panel has the sums of its columns.
  void start_from_zero_point(const std::byte* b, int64_t columns) {
    for (int64_t i = 0; i < pieces(columns, kPanel) * kPanel; i += kLanes) {
      const std::byte* line = b + (i / kPanel + 1) * block_.panel_bytes - kLineBytes;
      store_bits(start_ + i, load_bits(line + i % kPanel * 4) * (Dot::kOffset - zero_point_));
    }
  }

  bool sum_strip(const std::byte* b, int64_t row, int64_t rows, uint32_t* sums) {
    for (uint32_t& sum : row_sums_) sum = 0;
    for (int64_t first = 0; first < depth_; first += kStripDepth) {
      if (first > 0 && first % (8 * kStripDepth) == 0 && signal_is_due()) return false;
      const int64_t count = at_most(kStripDepth, depth_ - first);
      gather(row, rows, first, count);
      Dot::prepare(strip_, rows, pieces(count, 4));
      StripTile tile = {.b = b + first / 4 * kLineBytes,
                        .panel_bytes = block_.panel_bytes,
                        .words = pieces(count, 4),
                        .start = first == 0 ? start_ : sums,
                        .start_stride = first == 0 ? 0 : stride_,
                        .sums = sums,
                        .sums_stride = stride_,
                        .ahead = ahead_,
                        .ahead_step = ahead_step_};
      multiply_strip<Dot>(strip_, rows, stride_, tile);
      ahead_ = tile.ahead;
    }
    return true;
  }

  [[gnu::noinline]] void gather(int64_t row, int64_t rows, int64_t first, int64_t count) {
    const uint32_t flip = ((block_.signed_a ? 0x80 : 0) ^ Dot::kOffset) * kEachByte;
    const auto* a = static_cast<const std::byte*>(block_.a);
    const int64_t readable = static_cast<const std::byte*>(block_.a_end) - a;
    const int64_t* starts = block_.row_offsets + row;
    // Each run overwrites what the last one wrote too much, and the last vector of all is cut to size.
    each_run(block_, first, count, [&](int64_t offset, int64_t position, int64_t run) {
      const int64_t last = (run - 1) / kVectorBytes * kVectorBytes;
      const Bits kept = load_bits(kFirstBytes.bytes + kVectorBytes - (run - last));
      for (int64_t r = 0; r < rows; ++r) {
        const int64_t from = starts[r] + offset;
        std::byte* to = reinterpret_cast<std::byte*>(strip_.words[0][r]) + position;
        for (int64_t i = 0; i < last; i += kVectorBytes) store_bits(to + i, load_bits(a + from + i) ^ flip);
        const Bits end = from + last + kVectorBytes <= readable ? load_bits(a + from + last)
                                                                : load_end(a + from + last, run - last);
        store_bits(to + last, (end ^ flip) & kept);
        if (position > 0) store_bits(to + last + kVectorBytes, Bits{});
      }
    });
    for (int64_t r = 0; block_.b_zero_points != nullptr && r < rows; ++r)
      row_sums_[r] += sum_of_bytes(strip_.words[0][r], count);
  }

  [[gnu::noinline]] static Bits load_end(const std::byte* from, int64_t count) {
    Bits quads = {};
    __builtin_memcpy(&quads, from, count);
    return quads;
  }

  // Of the unsigned bytes that they stand for.
  static uint32_t sum_of_bytes(const uint32_t* words, int64_t count) {
    Bits sums = {};
    const int64_t vectors = pieces(count, kVectorBytes);
    for (int64_t i = 0; i < vectors; ++i) {
      const Bits quads = load_bits(words + i * kLanes) ^ (Dot::kOffset * kEachByte);
      sums += sum_of_shorts(unsigned_pair(quads, 0) + unsigned_pair(quads, 1));
    }
    return sum_of_words(sums) - Dot::kOffset * static_cast<uint32_t>(vectors * kVectorBytes - count);
  }

  [[gnu::noinline]] void take_off_zero_points(uint32_t* sums, int64_t rows, int64_t column, int64_t columns) {
    const uint8_t* given = block_.b_zero_points;
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Bits bytes =
          block_.b_zero_point_step == 0 ? splat_bits(*given) : load_bytes(given + column + i, columns - i);
      const Bits zero_points = (bytes ^ (block_.signed_b ? 0x80U : 0U)) - 128;
      for (int64_t r = 0; r < rows; ++r) {
        const uint32_t centered = row_sums_[r] - static_cast<uint32_t>(depth_) * zero_point_;
        store_bits(sums + r * stride_ + i, load_bits(sums + r * stride_ + i) - zero_points * centered);
      }
    }
  }

  const NarrowBlock& block_;
  int64_t depth_;
  // Of `a` as unsigned bytes.
  uint32_t zero_point_;
  const std::byte* ahead_;
  int64_t ahead_step_;
  int64_t stride_ = 0;
  uint32_t row_sums_[kTileRows];
  alignas(kLineBytes) uint32_t start_[kStripColumns];
  alignas(kLineBytes) uint32_t sums_[kHeldSums];
  Strip strip_;
};

template <class Dot>
void multiply_bytes(const NarrowBlock& block) {
  ByteProduct<Dot>(block).run();
}

}  // namespace
}  // namespace sprat::cpu
