#if defined(__x86_64__)
#include "backends/cpu/kernels/isa/avx2.h"

#include "backends/cpu/kernels/generic/quad_dot.h"

namespace sprat::cpu {
namespace {

// Not the intrinsic, around which g++ copies each sum to another register and back.
inline Bits add_quads(Bits sums, Bits unsigned_bytes, Bits signed_bytes) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
  return sums;
}

}  // namespace

extern constexpr DotKernels kAvxVnniDots = kQuadKernels<QuadDot<add_quads, false>>;

}  // namespace sprat::cpu
#endif
