#pragma once

#include <vector>

#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::testing {

/// Those that this processor can run, and AVX-512's on emulated instructions if it is not among them.
std::vector<const cpu::KernelSet*> kernel_sets();

}  // namespace sprat::testing
