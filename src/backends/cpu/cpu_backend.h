// The CPU back end: tuned kernels, chosen at run time.
#pragma once

#include <memory>

#include "backend/backend.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {

/// `kernels` lives as long as the process. With another `saved_panel`, tests get the binaries of a processor
/// whose panels have that width.
std::unique_ptr<backend::Backend> make_backend(const KernelSet& kernels = best_kernels(),
                                               int64_t saved_panel = kPanel);

/// The rate of fp32 multiply-adds, in GFLOP/s, that this machine reaches with nothing else to do.
double measure_peak_gflops(int threads);

}  // namespace sprat::cpu
