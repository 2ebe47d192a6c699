// Arm's product of two rows by two columns of eight bytes. Weights keep the layout that every processor
// reads, and are interleaved on their way to the multipliers.
#if defined(__aarch64__)
#include "backends/cpu/kernels/isa/neon_dot.h"

namespace sprat::cpu {
namespace {

inline Bits low_halves(Bits a, Bits b) { return __builtin_shufflevector(a, b, 0, 1, 4, 5); }
inline Bits high_halves(Bits a, Bits b) { return __builtin_shufflevector(a, b, 2, 3, 6, 7); }

inline Bits two_words_of_each(const uint32_t* first, const uint32_t* second) {
  return vcombine_u32(vld1_u32(first), vld1_u32(second));
}

// Each sum is of two rows by two columns. An odd word at the end meets weights of 0.
template <int Pairs, int Vectors>
[[gnu::noinline]] void multiply_square_tile(const Strip& strip, const StripTile& tile) {
  Bits sums[Pairs][Vectors][2];
#pragma GCC unroll 16
  for (int i = 0; i < Pairs * Vectors; ++i) {
    const uint32_t* start = tile.start + i / Vectors * 2 * tile.start_stride + i % Vectors * kLanes;
    sums[i / Vectors][i % Vectors][0] = low_halves(load_bits(start), load_bits(start + tile.start_stride));
    sums[i / Vectors][i % Vectors][1] = high_halves(load_bits(start), load_bits(start + tile.start_stride));
  }
  const std::byte* b = tile.b;
  const std::byte* ahead = tile.ahead;
  const int64_t ahead_step = 2 * tile.ahead_step;
  const int64_t words = tile.words;
  int64_t k = 0;
  do {
    __builtin_prefetch(ahead, 0, 2);
    Bits rows[Pairs];
#pragma GCC unroll 4
    for (int p = 0; p < Pairs; ++p)
      rows[p] = two_words_of_each(strip.words[0][2 * p] + k, strip.words[0][2 * p + 1] + k);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Bits first = load_bits(b + v * kVectorBytes);
      const Bits second = load_bits(b + kLineBytes + v * kVectorBytes);
      const Bits columns[2] = {__builtin_shufflevector(first, second, 0, 4, 1, 5),
                               __builtin_shufflevector(first, second, 2, 6, 3, 7)};
#pragma GCC unroll 8
      for (int i = 0; i < 2 * Pairs; ++i)
        asm("smmla %0.4s, %1.16b, %2.16b"
            : "+w"(sums[i / 2][v][i % 2])
            : "w"(rows[i / 2]), "w"(columns[i % 2]));
    }
    b += 2 * kLineBytes;
    ahead += ahead_step;
    k += 2;
  } while (k < words);
  uint32_t* result = tile.sums;
  const int64_t stride = tile.sums_stride;
#pragma GCC unroll 16
  for (int i = 0; i < Pairs * Vectors; ++i) {
    const Bits(&square)[2] = sums[i / Vectors][i % Vectors];
    uint32_t* line = result + i / Vectors * 2 * stride + i % Vectors * kLanes;
    store_bits(line, low_halves(square[0], square[1]));
    store_bits(line + stride, high_halves(square[0], square[1]));
  }
}

struct SquareDot : NeonDot {
  // With an odd count of rows, the strip's next row is computed too, and never used.
  template <int Rows, int Vectors>
  static void multiply(const Strip& strip, const StripTile& tile) {
    if constexpr (Rows == 1) {
      NeonDot::multiply<Rows, Vectors>(strip, tile);
    } else {
      multiply_square_tile<(Rows + 1) / 2, Vectors>(strip, tile);
    }
  }
};

}  // namespace

extern constexpr DotKernels kNeonSquareDots = {.bytes = multiply_bytes<SquareDot>};

}  // namespace sprat::cpu
#endif
