#include "backends/under_test.h"

#include <cstdlib>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernel_sets.h"
#include "devices/named_backends.h"
#include "harness/validation.h"

namespace sprat::testing {
namespace {

std::unique_ptr<vulkan::Backend> vulkan_as_asked(const char* configuration) {
  std::unique_ptr<vulkan::Backend> device = validated_vulkan(configuration);
  const char* width = std::getenv("LP_NATIVE_VECTOR_WIDTH");
  if (width && device->adapter().name.starts_with("llvmpipe")) {
    EXPECT_EQ(cat(device->adapter().subgroup_size * 32), width);
  }
  return device;
}

}  // namespace

std::vector<NamedBackend> backends_under_test() {
  if (const char* configuration = std::getenv("SPRAT_TEST_VULKAN")) {
    return {{"vulkan", [configuration] { return vulkan_as_asked(configuration); }, true}};
  }
  if (const char* configuration = std::getenv("SPRAT_TEST_QNN")) {
    return {{"qnn", [configuration] { return devices::backend_named(configuration); }, false, true}};
  }
  return cpu_backends(false);
}

std::vector<NamedBackend> cpu_backends(bool with_extensions) {
  std::vector<NamedBackend> backends;
  const cpu::KernelSet* previous = nullptr;
  for (const cpu::KernelSet* kernels : kernel_sets()) {
    if (with_extensions || previous == nullptr || previous->multiply != kernels->multiply)
      backends.push_back({cat("cpu_", kernels->name), [kernels] { return cpu::make_backend(*kernels); }});
    previous = kernels;
  }
  return backends;
}

}  // namespace sprat::testing
