#if defined(__x86_64__)
#include <immintrin.h>

#include "backends/cpu/kernels/isa/avx512.h"

#include "backends/cpu/kernels/generic/quad_dot.h"

namespace sprat::cpu {
namespace {

// Not the intrinsic, around which g++ copies each sum to another register and back.
inline Bits add_quads(Bits sums, Bits unsigned_bytes, Bits signed_bytes) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
  return sums;
}

}  // namespace

extern constexpr DotKernels kAvx512VnniDots = kQuadKernels<QuadDot<add_quads, false>>;

}  // namespace sprat::cpu
#endif
