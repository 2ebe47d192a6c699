// The thin vector type. A file in isa/ defines these before it includes any of generic/:
//
//   Vec, kLanes                    the compiler's vector of floats, and its length
//   kTileRows, kTileVectors        the tile of a product
//   fma, sqrt
//   dot_pairs(a, b)                each lane as two int16, giving the int32 sum of their products
//   dot_small_bytes(a, b)          unsigned bytes times signed ones, summed in pairs to int16, if those fit
//   is_all_zero(x)                 of its bits
//   widen_bytes, narrow_to_bytes   between kLanes bytes in memory and the low bytes of the lanes
//   widen_halves, narrow_to_halves the same between float16 and floats
//   in_register(x)                 x, which keeps the compiler from reordering integer sums and spilling them
//   smaller(a, b), larger(a, b)    which give `b` if either is NaN
//   load_first, store_first        for fewer than kLanes elements; the other lanes load as 0
//
// Everything here has internal linkage and leaves the standard library's functions alone: of an inline
// function the linker keeps one copy, which could be one that this processor cannot run.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {
namespace {

using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));
using Ints = int32_t __attribute__((vector_size(sizeof(Vec))));
using Lanes = std::make_integer_sequence<int, kLanes>;

constexpr int kPanelVectors = kPanel / kLanes;
constexpr int64_t kTilePanels = kTileVectors / kPanelVectors;

constexpr float kInfinity = __builtin_inff();
constexpr uint32_t kSignBit = 0x80000000;

constexpr int64_t at_most(int64_t value, int64_t limit) { return value < limit ? value : limit; }
constexpr int64_t pieces(int64_t count, int64_t size) { return (count + size - 1) / size; }

inline Bits bits_of(Vec x) { return reinterpret_cast<Bits>(x); }
inline Vec from_bits(Bits x) { return reinterpret_cast<Vec>(x); }

// Subtracting zero changes no value, not even -0.
inline Vec splat(float x) { return x - Vec{}; }

inline Vec load(const void* from) {
  Vec x;
  __builtin_memcpy(&x, from, sizeof(x));
  return x;
}

inline void store(void* to, Vec x) { __builtin_memcpy(to, &x, sizeof(x)); }

/// At most `count` elements.
inline Vec load(const void* from, int64_t count) {
  return count >= kLanes ? load(from) : load_first(from, count);
}
inline void store(void* to, Vec x, int64_t count) {
  count >= kLanes ? store(to, x) : store_first(to, x, count);
}

/// Calls `body(index, count)` for each vector of a row. The count is a constant for all but the last.
template <class Body>
[[gnu::always_inline]] inline void each_vector(int64_t length, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, std::integral_constant<int64_t, kLanes>{});
  if (i < length) body(i, length - i);
}

template <int... Lane>
inline Ints lane_numbers(std::integer_sequence<int, Lane...>) {
  return Ints{Lane...};
}

/// The first `count` lanes of `x`, and `filler` in the others.
inline Vec keep_first(Vec x, int64_t count, float filler) {
  if (count >= kLanes) return x;
  return lane_numbers(Lanes{}) < static_cast<int32_t>(count) ? x : splat(filler);
}

template <int Distance, int... Lane>
inline Vec swap_lanes(Vec x, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(x, x, (Lane ^ Distance)...);
}

/// Combines all the lanes, into each of them.
template <int Distance = kLanes / 2, class Combine>
inline Vec across_lanes(Vec x, Combine combine) {
  x = combine(x, swap_lanes<Distance>(x, Lanes{}));
  if constexpr (Distance > 1) return across_lanes<Distance / 2>(x, combine);
  return x;
}

inline Vec sum_of_lanes(Vec x) {
  return across_lanes(x, [](Vec a, Vec b) { return a + b; });
}

/// Calls `body` with `value`, which is from 1 to Most, as a constant.
template <int Most, class Body>
[[gnu::always_inline]] inline void with_constant(int64_t value, Body body) {
  if constexpr (Most > 1) {
    if (value < Most) return with_constant<Most - 1>(value, body);
  }
  body(std::integral_constant<int, Most>{});
}

}  // namespace
}  // namespace sprat::cpu
