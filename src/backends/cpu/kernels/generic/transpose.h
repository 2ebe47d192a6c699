// Transposes, a square of vectors at a time.
#pragma once

#include "backends/cpu/kernels/generic/vector.h"

namespace sprat::cpu {
namespace {

// Within each four lanes, interleaves the lower or the upper halves of two vectors.
template <int Half, int... Lane>
inline Vec interleave(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(a, b, (Lane % 2 * kLanes + Lane / 4 * 4 + Half * 2 + Lane % 4 / 2)...);
}

// Takes the even or the odd runs of `Run` lanes from each of two vectors in turn.
template <int Run, int Odd, int... Lane>
inline Vec alternate(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(a, b, ((Lane & Run ? kLanes : 0) + (Lane & ~Run) + Odd * Run)...);
}

template <int Run>
[[gnu::always_inline]] inline void exchange_runs(Vec (&x)[kLanes]) {
  if constexpr (Run < kLanes) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if (i & Run) continue;
      const Vec even = alternate<Run, 0>(x[i], x[i + Run], Lanes{});
      x[i + Run] = alternate<Run, 1>(x[i], x[i + Run], Lanes{});
      x[i] = even;
    }
    exchange_runs<Run * 2>(x);
  }
}

[[gnu::always_inline]] inline void transpose_square(Vec (&x)[kLanes]) {
#pragma GCC unroll 4
  for (int i = 0; i < kLanes; i += 4) {
    const Vec even_low = interleave<0>(x[i], x[i + 2], Lanes{});
    const Vec even_high = interleave<1>(x[i], x[i + 2], Lanes{});
    const Vec odd_low = interleave<0>(x[i + 1], x[i + 3], Lanes{});
    const Vec odd_high = interleave<1>(x[i + 1], x[i + 3], Lanes{});
    x[i] = interleave<0>(even_low, odd_low, Lanes{});
    x[i + 1] = interleave<1>(even_low, odd_low, Lanes{});
    x[i + 2] = interleave<0>(even_high, odd_high, Lanes{});
    x[i + 3] = interleave<1>(even_high, odd_high, Lanes{});
  }
  exchange_runs<4>(x);
}

[[gnu::always_inline]] inline void transpose_corner(const char* from, int64_t from_bytes, int64_t rows,
                                                    int64_t columns, char* to, int64_t to_bytes) {
  Vec square[kLanes];
#pragma GCC unroll 16
  for (int r = 0; r < kLanes; ++r) square[r] = r < rows ? load(from + r * from_bytes, columns) : Vec{};
  transpose_square(square);
#pragma GCC unroll 16
  for (int c = 0; c < kLanes; ++c) {
    if (c < columns) store(to + c * to_bytes, square[c], rows);
  }
}

[[gnu::noinline, gnu::flatten]] inline void transpose(const void* from, int64_t from_stride, int64_t rows,
                                                      int64_t columns, void* to, int64_t to_stride) {
  constexpr int64_t kSize = sizeof(float);
  // A band of rows fills whole cache lines of the result before it moves on.
  constexpr int64_t kBand = 16;
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t c = 0; c < columns; c += kLanes) {
      for (int64_t r = band; r < at_most(band + kBand, rows); r += kLanes) {
        const char* source = static_cast<const char*>(from) + (r * from_stride + c) * kSize;
        char* target = static_cast<char*>(to) + (c * to_stride + r) * kSize;
        if (r + kLanes <= rows && c + kLanes <= columns) {
          transpose_corner(source, from_stride * kSize, kLanes, kLanes, target, to_stride * kSize);
        } else {
          transpose_corner(source, from_stride * kSize, rows - r, columns - c, target, to_stride * kSize);
        }
      }
    }
  }
}

}  // namespace
}  // namespace sprat::cpu
