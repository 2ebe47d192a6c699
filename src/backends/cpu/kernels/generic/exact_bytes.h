// Exact products of bytes for a processor without an instruction for them.
//
// x86 multiplies unsigned bytes by signed ones and adds each two products in 16 bits. Whatever the weights,
// that cannot saturate while two neighbouring activations are small together, as nearly all are. The rare
// larger ones are parted, and their lines are multiplied again. Where many are large, all bytes are widened,
// at two thirds of the rate.
#pragma once

#include "backends/cpu/kernels/generic/product_of_bytes.h"

namespace sprat::cpu {
namespace {

/// The strip's planes have the even bytes as int16, and the odd.
template <bool Centered>
struct WidenedBytes : PlainDot<WidenedBytes<Centered>> {
  static constexpr int kTurns = 2;
  static Bits right(Bits words, int turn) { return signed_pair(words, turn); }
  static Bits add(Bits sums, Bits a, Bits b) { return add_pair_products(sums, a, b); }

  static void prepare(Strip& strip, int64_t rows, int64_t words) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t k = 0; k < words; k += kLanes) {
        const Bits quads = load_bits(strip.words[0][r] + k);
#pragma GCC unroll 2
        for (int plane = 0; plane < kTurns; ++plane)
          store_bits(strip.words[plane][r] + k,
                     Centered ? signed_pair(quads, plane) : unsigned_pair(quads, plane));
      }
    }
  }
};

/// On the lines that the strip lists, its second plane has the odd bytes. `Centered` is for activations
/// around 128, which become the signed operand; the weights are then made 128 larger.
template <bool Centered>
struct PartedBytes : PlainDot<PartedBytes<Centered>> {
  static constexpr uint32_t kOffset = Centered ? 128 : 0;
  static Bits right(Bits words, int /*turn*/) { return Centered ? with_top_bits_flipped(words) : words; }
  static Bits add(Bits sums, Bits a, Bits b) {
    return Centered ? add_small_products(sums, b, a) : add_small_products(sums, a, b);
  }

  static void prepare(Strip& strip, int64_t rows, int64_t words) {
    for (int64_t r = 0; Centered && r < rows; ++r) {
      Bits sums = {};
      for (int64_t k = 0; k < words; k += kLanes) sums += sum_of_shorts(pair_sums(strip.words[0][r] + k));
      strip.excess[r] = 128 * sum_of_words(sums);
    }
    strip.listed = 0;
    strip.is_widened = false;
    for (int64_t k = 0; !strip.is_widened && k < words; k += kLanes) {
      if (!is_all_zero(from_bits(large_pairs(strip, rows, k)))) part(strip, rows, k, words);
      strip.is_widened = 2 * strip.listed > words;
    }
    if (!strip.is_widened) return;
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t i = 0; i < strip.listed; ++i)
        strip.words[0][r][strip.lines[i]] |= strip.words[1][r][strip.lines[i]];
    }
    WidenedBytes<Centered>::prepare(strip, rows, words);
  }

  template <int Rows, int Vectors>
  [[gnu::noinline]] static void multiply(const Strip& strip, const StripTile& tile) {
    if (strip.is_widened) return WidenedBytes<false>::multiply<Rows, Vectors>(strip, tile);
    WordTile<Rows, Vectors> sums(strip, tile);
    if (Centered) sums.subtract(strip.excess);
    sums.template add_lines<PartedBytes>(tile.words);
    for (const uint8_t *line = strip.lines, *end = line + strip.listed; line != end; ++line)
      sums.template add_line<PartedBytes>(*line, 1);
    sums.write(tile.sums, tile.sums_stride);
  }

 private:
  static Bits pair_sums(const uint32_t* words) {
    const Vec ones = from_bits(splat_bits(kEachByte));
    return bits_of(Centered ? dot_small_bytes(ones, load(words)) : dot_small_bytes(load(words), ones));
  }

  // For a vector of lines, not 0 where any row has a pair that could saturate.
  static Bits large_pairs(const Strip& strip, int64_t rows, int64_t k) {
    UnsignedShorts largest = {};
    for (int64_t r = 0; r < rows; ++r) {
      const UnsignedShorts pairs =
          reinterpret_cast<UnsignedShorts>(pair_sums(strip.words[0][r] + k)) + uint16_t{kOffset};
      largest = pairs > largest ? pairs : largest;
    }
    return reinterpret_cast<Bits>(largest > 256);
  }

  [[gnu::noinline]] static void part(Strip& strip, int64_t rows, int64_t k, int64_t words) {
    const auto is_large = reinterpret_cast<Bits>(large_pairs(strip, rows, k) != 0);
    for (int64_t r = 0; r < rows; ++r) {
      const Bits quads = load_bits(strip.words[0][r] + k);
      const Bits odd = quads & is_large & ~kEvenBytes;
      store_bits(strip.words[0][r] + k, quads ^ odd);
      store_bits(strip.words[1][r] + k, odd);
    }
    for (int lane = 0; lane < at_most(kLanes, words - k); ++lane) {
      strip.lines[strip.listed] = static_cast<uint8_t>(k + lane);
      strip.listed += is_large[lane] & 1;
    }
  }
};

inline void multiply_bytes_exactly(const NarrowBlock& block) {
  // From this zero point on, activations lie nearer to 128 than to 0.
  constexpr int32_t kLeastCentered = 96;
  if (kLanes == 4) {
    multiply_bytes<WidenedBytes<false>>(block);
  } else if (block.a_zero_point + (block.signed_a ? 128 : 0) >= kLeastCentered) {
    multiply_bytes<PartedBytes<true>>(block);
  } else {
    multiply_bytes<PartedBytes<false>>(block);
  }
}

}  // namespace
}  // namespace sprat::cpu
