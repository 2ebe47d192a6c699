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
inline Vec dot_pairs(Vec a, Vec b) {
  using Pairs = long long __attribute__((vector_size(64)));
  return reinterpret_cast<Vec>(_mm512_madd_epi16(reinterpret_cast<Pairs>(a), reinterpret_cast<Pairs>(b)));
}

inline uint16_t first_lanes(int64_t count) { return static_cast<uint16_t>((1U << count) - 1); }
inline Vec load_first(const void* from, int64_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
inline void store_first(void* to, Vec x, int64_t count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }

}  // namespace
}  // namespace sprat::cpu
