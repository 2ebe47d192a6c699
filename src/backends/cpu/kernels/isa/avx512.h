// AVX-512's vector type. Whoever includes this supplies the intrinsics: the real ones, or an emulation.
#pragma once

#include <cstdint>

namespace sprat::cpu {
namespace {

constexpr int kLanes = 16;
// Twenty-four sums, and four of the other eight registers for a row of the weights.
constexpr int kTileRows = 6;
constexpr int kTileVectors = 4;
using Vec = float __attribute__((vector_size(64)));

inline Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
inline Vec smaller(Vec a, Vec b) { return _mm512_min_ps(a, b); }
inline Vec larger(Vec a, Vec b) { return _mm512_max_ps(a, b); }
inline Vec sqrt(Vec x) { return _mm512_sqrt_ps(x); }

using Integers = long long __attribute__((vector_size(64)));
using HalfOfIntegers = long long __attribute__((vector_size(32)));
using QuarterOfIntegers = long long __attribute__((vector_size(16)));

inline Vec dot_pairs(Vec a, Vec b) {
  return reinterpret_cast<Vec>(
      _mm512_madd_epi16(reinterpret_cast<Integers>(a), reinterpret_cast<Integers>(b)));
}
inline Vec dot_small_bytes(Vec a, Vec b) {
  return reinterpret_cast<Vec>(
      _mm512_maddubs_epi16(reinterpret_cast<Integers>(a), reinterpret_cast<Integers>(b)));
}

inline bool is_all_zero(Vec x) {
  return _mm512_test_epi32_mask(reinterpret_cast<Integers>(x), reinterpret_cast<Integers>(x)) == 0;
}

template <class Vector>
Vector in_register(Vector x) {
#if defined(__AVX512F__)
  asm("" : "+v"(x));
#endif
  return x;
}

inline Vec widen_bytes(const void* from) {
  QuarterOfIntegers bytes;
  __builtin_memcpy(&bytes, from, sizeof(bytes));
  return reinterpret_cast<Vec>(_mm512_cvtepu8_epi32(bytes));
}
inline void narrow_to_bytes(void* to, Vec x) {
  const auto bytes = _mm512_cvtepi32_epi8(reinterpret_cast<Integers>(x));
  __builtin_memcpy(to, &bytes, sizeof(bytes));
}
inline Vec widen_halves(const void* from) {
  HalfOfIntegers halves;
  __builtin_memcpy(&halves, from, sizeof(halves));
  return _mm512_cvtph_ps(halves);
}
inline void narrow_to_halves(void* to, Vec x) {
  const auto halves = _mm512_cvtps_ph(x, 0);  // To the nearest.
  __builtin_memcpy(to, &halves, sizeof(halves));
}

inline uint16_t first_lanes(int64_t count) { return static_cast<uint16_t>((1U << count) - 1); }
inline Vec load_first(const void* from, int64_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
inline void store_first(void* to, Vec x, int64_t count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }

}  // namespace
}  // namespace sprat::cpu
