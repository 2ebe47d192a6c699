#include "backends/under_test.h"

#include <cstdlib>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernel_sets.h"
#include "harness/validation.h"

namespace sprat::testing {

std::vector<NamedBackend> backends_under_test() {
  if (const char* configuration = std::getenv("SPRAT_TEST_VULKAN")) {
    return {{"vulkan", [configuration] { return validated_vulkan(configuration); }, true}};
  }
  std::vector<NamedBackend> backends;
  for (const cpu::KernelSet* kernels : kernel_sets()) {
    backends.push_back({cat("cpu_", kernels->name), [kernels] { return cpu::make_backend(*kernels); }});
  }
  return backends;
}

}  // namespace sprat::testing
