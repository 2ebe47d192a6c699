#if defined(__aarch64__)
#include "backends/cpu/kernels/isa/neon.h"
#else
#include "backends/cpu/kernels/isa/baseline.h"
#endif

#include "backends/cpu/kernels/generic/all.h"

namespace sprat::cpu {
extern constexpr KernelSet kBaselineKernels = make_kernel_set("baseline");
}
