#if defined(__x86_64__)
#include <immintrin.h>

#include "backends/cpu/kernels/isa/avx512.h"

#include "backends/cpu/kernels/generic/product_of_bfloats.h"

namespace sprat::cpu {
namespace {

struct BfloatDot : PlainDot<BfloatDot> {
  // Not the intrinsic, around which g++ copies each sum to another register and back.
  static Bits add(Bits sums, Bits a, Bits weights) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(weights));
    return sums;
  }
  static void round(void* to, Vec x) {
    const __m256bh rounded = _mm512_cvtneps_pbh(x);
    __builtin_memcpy(to, &rounded, sizeof(rounded));
  }
};

}  // namespace

extern constexpr DotKernels kAvx512BfloatDots = {.bfloats = multiply_bfloats<BfloatDot>};

}  // namespace sprat::cpu
#endif
