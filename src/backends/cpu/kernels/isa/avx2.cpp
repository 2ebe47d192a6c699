#if defined(__x86_64__)
#include <immintrin.h>

#include <cstdint>

#include "backends/cpu/kernels/kernel_set.h"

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

#include "backends/cpu/kernels/generic/all.h"

namespace sprat::cpu {
extern constexpr KernelSet kAvx2Kernels = make_kernel_set("avx2");
}
#endif
