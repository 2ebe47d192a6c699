#include "backends/under_test.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernel_sets.h"

namespace sprat::testing {

std::vector<NamedBackend> backends_under_test() {
  std::vector<NamedBackend> backends;
  for (const cpu::KernelSet* kernels : kernel_sets()) {
    backends.push_back({cat("cpu_", kernels->name), [kernels] { return cpu::make_backend(*kernels); }});
  }
  return backends;
}

}  // namespace sprat::testing
