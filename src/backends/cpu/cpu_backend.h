// The CPU back end: tuned kernels, chosen at run time.
#pragma once

#include <memory>

#include "backend/backend.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {

struct Options {
  /// Saves the memory of Winograd's larger weights, at the cost of its speed.
  bool no_winograd = false;
  /// With another, tests get the binaries of a processor whose panels have that width.
  int64_t saved_panel = kPanel;
};

/// As a user spells that back end.
std::string to_string(const Options& options);

/// `kernels` lives as long as the process.
std::unique_ptr<backend::Backend> make_backend(const KernelSet& kernels = best_kernels(),
                                               const Options& options = {});

/// The rate of fp32 multiply-adds, in GFLOP/s, that this machine reaches with nothing else to do.
double measure_peak_gflops(int threads);
/// The rates, in GB/s, at which it reads or copies blocks of these sizes in bytes, again and again.
std::vector<double> measure_bandwidths(int threads, const std::vector<int64_t>& sizes);

}  // namespace sprat::cpu
