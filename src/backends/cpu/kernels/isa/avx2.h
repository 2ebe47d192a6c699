// AVX2's vector type.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace sprat::cpu {
namespace {

constexpr int kLanes = 8;
// Twelve sums, which leaves four of sixteen registers for the operands.
constexpr int kTileRows = 6;
constexpr int kTileVectors = 2;
using Vec = float __attribute__((vector_size(32)));

inline Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
inline Vec smaller(Vec a, Vec b) { return _mm256_min_ps(a, b); }
inline Vec larger(Vec a, Vec b) { return _mm256_max_ps(a, b); }
inline Vec sqrt(Vec x) { return _mm256_sqrt_ps(x); }
inline Vec dot_pairs(Vec a, Vec b) {
  return _mm256_castsi256_ps(_mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b)));
}

inline Vec dot_small_bytes(Vec a, Vec b) {
  return _mm256_castsi256_ps(_mm256_maddubs_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b)));
}

inline bool is_all_zero(Vec x) {
  return _mm256_testz_si256(_mm256_castps_si256(x), _mm256_castps_si256(x)) != 0;
}

template <class Vector>
Vector in_register(Vector x) {
  asm("" : "+x"(x));
  return x;
}

inline Vec widen_bytes(const void* from) {
  return _mm256_castsi256_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i_u*>(from))));
}
inline void narrow_to_bytes(void* to, Vec x) {
  const __m256i quads = _mm256_shuffle_epi8(_mm256_castps_si256(x), _mm256_set1_epi32(0x0C080400));
  const __m256i joined = _mm256_permutevar8x32_epi32(quads, _mm256_setr_epi32(0, 4, 0, 0, 0, 0, 0, 0));
  _mm_storel_epi64(static_cast<__m128i_u*>(to), _mm256_castsi256_si128(joined));
}
inline Vec widen_halves(const void* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i_u*>(from)));
}
inline void narrow_to_halves(void* to, Vec x) {
  _mm_storeu_si128(static_cast<__m128i_u*>(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

inline Vec load_first(const void* from, int64_t count) {
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(static_cast<const float*>(from),
                            _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), lanes));
}

// In pieces, because a masked store is microcoded on Zen.
inline void store_first(void* to, Vec x, int64_t count) {
  auto* bytes = static_cast<char*>(to);
  __m128i rest = _mm_castps_si128(_mm256_castps256_ps128(x));
  if (count & 4) {
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(bytes), rest);
    rest = _mm_castps_si128(_mm256_extractf128_ps(x, 1));
    bytes += 16;
  }
  if (count & 2) {
    __builtin_memcpy(bytes, &rest, 8);
    rest = _mm_unpackhi_epi64(rest, rest);
    bytes += 8;
  }
  if (count & 1) __builtin_memcpy(bytes, &rest, 4);
}

}  // namespace
}  // namespace sprat::cpu
