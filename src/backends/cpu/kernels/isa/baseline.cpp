// Four lanes through the compiler's own vector types: SSE2 on x86, NEON on Arm.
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
