// Four lanes through the compiler's own vector types, for any processor.
#pragma once

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <cstdint>
#include <cstring>

namespace sprat::cpu {
namespace {

constexpr int kLanes = 4;
// Twelve sums, which leaves four of sixteen registers for the operands.
constexpr int kTileRows = 3;
constexpr int kTileVectors = 4;
using Vec = float __attribute__((vector_size(16)));
using Signed = int32_t __attribute__((vector_size(16)));
using Unsigned = uint32_t __attribute__((vector_size(16)));

inline Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }

inline Vec sqrt(Vec x) {
  return Vec{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}

inline Vec dot_pairs(Vec a, Vec b) {
#if defined(__SSE2__)
  return _mm_castsi128_ps(_mm_madd_epi16(_mm_castps_si128(a), _mm_castps_si128(b)));
#else
  const auto low = [](Vec x) { return reinterpret_cast<Signed>(reinterpret_cast<Unsigned>(x) << 16) >> 16; };
  const auto high = [](Vec x) { return reinterpret_cast<Signed>(x) >> 16; };
  return reinterpret_cast<Vec>(low(a) * low(b) + high(a) * high(b));
#endif
}

inline Vec dot_small_bytes(Vec a, Vec b) {
  using Narrow = int16_t __attribute__((vector_size(16)));
  using UnsignedNarrow = uint16_t __attribute__((vector_size(16)));
  const auto left = reinterpret_cast<Narrow>(a);
  const auto even = reinterpret_cast<Narrow>(reinterpret_cast<UnsignedNarrow>(b) << 8) >> 8;
  return reinterpret_cast<Vec>((left & 0xFF) * even + (left >> 8) * (reinterpret_cast<Narrow>(b) >> 8));
}

inline bool is_all_zero(Vec x) {
  const auto words = reinterpret_cast<Unsigned>(x);
  return (words[0] | words[1] | words[2] | words[3]) == 0;
}

template <class Vector>
Vector in_register(Vector x) {
#if defined(__SSE2__)
  asm("" : "+x"(x));
#endif
  return x;
}

inline Vec widen_bytes(const void* from) {
  const auto* bytes = static_cast<const uint8_t*>(from);
  return reinterpret_cast<Vec>(Unsigned{bytes[0], bytes[1], bytes[2], bytes[3]});
}

inline void narrow_to_bytes(void* to, Vec x) {
  for (int lane = 0; lane < kLanes; ++lane)
    static_cast<uint8_t*>(to)[lane] = static_cast<uint8_t>(reinterpret_cast<Unsigned>(x)[lane]);
}

inline Vec widen_halves(const void* from) {
  uint16_t some[kLanes];
  std::memcpy(some, from, sizeof(some));
  const Unsigned halves = {some[0], some[1], some[2], some[3]};
  // The product moves the exponent's bias, and gives a subnormal half its leading one.
  const auto size = reinterpret_cast<Unsigned>(reinterpret_cast<Vec>((halves & 0x7FFF) << 13) * 0x1p112F);
  return reinterpret_cast<Vec>(((halves & 0x7C00) == 0x7C00 ? size | 0x7F800000 : size) | (halves & 0x8000)
                                                                                              << 16);
}

inline void narrow_to_halves(void* to, Vec x) {
  const Unsigned size = reinterpret_cast<Unsigned>(x) & 0x7FFFFFFF;
  // Below 2^-14, adding a half rounds to the steps of a subnormal, and leaves their count in the low bits.
  const Unsigned small = reinterpret_cast<Unsigned>(reinterpret_cast<Vec>(size) + 0.5F) & 0x7FF;
  const Unsigned normal = (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
  const Unsigned beyond = size > 0x7F800000 ? Unsigned{} + 0x7E00 : Unsigned{} + 0x7C00;
  const Unsigned halves = (size < 113U << 23   ? small
                           : size < 143U << 23 ? normal
                                               : beyond) |
                          (reinterpret_cast<Unsigned>(x) >> 16 & 0x8000);
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    const auto half = static_cast<uint16_t>(halves[lane]);
    std::memcpy(static_cast<char*>(to) + 2 * lane, &half, sizeof(half));
  }
}

inline Vec load_first(const void* from, int64_t count) {
  Vec x = {};
  std::memcpy(&x, from, count * sizeof(float));
  return x;
}

inline void store_first(void* to, Vec x, int64_t count) { std::memcpy(to, &x, count * sizeof(float)); }

}  // namespace
}  // namespace sprat::cpu
