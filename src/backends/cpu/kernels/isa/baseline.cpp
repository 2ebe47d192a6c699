// Four lanes through the compiler's own vector types: SSE2 on x86, NEON on Arm.
#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <cstdint>
#include <cstring>

#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {
namespace {

constexpr int kLanes = 4;
// Twelve sums, which leaves four of sixteen registers for the operands.
constexpr int kTileRows = 3;
constexpr int kTileVectors = 4;
using Vec = float __attribute__((vector_size(16)));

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
  using Signed = int32_t __attribute__((vector_size(16)));
  using Unsigned = uint32_t __attribute__((vector_size(16)));
  const auto low = [](Vec x) { return reinterpret_cast<Signed>(reinterpret_cast<Unsigned>(x) << 16) >> 16; };
  const auto high = [](Vec x) { return reinterpret_cast<Signed>(x) >> 16; };
  return reinterpret_cast<Vec>(low(a) * low(b) + high(a) * high(b));
#endif
}

inline Vec load_first(const void* from, int64_t count) {
  Vec x = {};
  std::memcpy(&x, from, count * sizeof(float));
  return x;
}

inline void store_first(void* to, Vec x, int64_t count) { std::memcpy(to, &x, count * sizeof(float)); }

}  // namespace
}  // namespace sprat::cpu

#include "backends/cpu/kernels/generic/all.h"

namespace sprat::cpu {
extern constexpr KernelSet kBaselineKernels = make_kernel_set("baseline");
}
