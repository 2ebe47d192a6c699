#if defined(__aarch64__)
#include "backends/cpu/kernels/isa/neon_dot.h"

namespace sprat::cpu {
extern constexpr DotKernels kNeonDots = kQuadKernels<NeonDot>;
}
#endif
