#if defined(__x86_64__)
#include "backends/cpu/kernels/isa/avx2.h"

#include "backends/cpu/kernels/generic/all.h"

namespace sprat::cpu {
extern constexpr KernelSet kAvx2Kernels = make_kernel_set("avx2");
}
#endif
