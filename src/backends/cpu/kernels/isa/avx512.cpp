#if defined(__x86_64__)
#include <immintrin.h>

#include "backends/cpu/kernels/isa/avx512.h"

#include "backends/cpu/kernels/generic/all.h"

namespace sprat::cpu {
extern constexpr KernelSet kAvx512Kernels = make_kernel_set("avx512");
}
#endif
