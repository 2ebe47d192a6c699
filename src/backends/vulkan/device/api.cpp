#include "backends/vulkan/device/api.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/error.h"
#include "base/linking.h"

namespace sprat::vulkan {
namespace {

PFN_vkVoidFunction present(PFN_vkVoidFunction function, const char* name) {
  if (!function)
    fail(ErrorCode::device_failed, "Vulkan has no ", name,
         "; sprat needs an instance and a driver of Vulkan 1.1");
  return function;
}

std::string result_text(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the process is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the device has too many objects";
    case VK_ERROR_DEVICE_LOST: return "the device was lost; release all that uses it, and open it again";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver failed (VK_ERROR_INITIALIZATION_FAILED)";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "the validation layer is missing; install it (on Debian: vulkan-validationlayers)";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "there is no driver; install your GPU's (on Debian: mesa-vulkan-drivers)";
    default: return cat("the driver gave the VkResult ", static_cast<int>(result));
  }
}

}  // namespace

void Api::load(VkInstance instance) {
#define SPRAT_LOAD(name) \
  name = reinterpret_cast<PFN_vk##name>(present(GetInstanceProcAddr(instance, "vk" #name), "vk" #name));
  SPRAT_INSTANCE_FUNCTIONS(SPRAT_LOAD)
#undef SPRAT_LOAD
}

void Api::load(VkDevice device) {
#define SPRAT_LOAD(name) \
  name = reinterpret_cast<PFN_vk##name>(present(GetDeviceProcAddr(device, "vk" #name), "vk" #name));
  SPRAT_DEVICE_FUNCTIONS(SPRAT_LOAD)
#undef SPRAT_LOAD
}

PFN_vkGetInstanceProcAddr system_loader() {
  check_can_load_driver("Vulkan");
  const char* chosen = std::getenv("SPRAT_VULKAN_LOADER");
  void* library = dlopen(chosen ? chosen : "libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library && !chosen) library = dlopen("libvulkan.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
  if (!entry) {
    fail(ErrorCode::device_failed, "there is no Vulkan loader (", chosen ? chosen : "libvulkan.so.1",
         "); install it and your GPU's driver (on Debian: libvulkan1 mesa-vulkan-drivers)");
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

void check(VkResult result, std::string_view action) {
  if (result >= VK_SUCCESS) return;
  const bool lacks_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY ||
                            result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_TOO_MANY_OBJECTS;
  fail(lacks_memory ? ErrorCode::out_of_memory : ErrorCode::device_failed, "Vulkan cannot ", action, ": ",
       result_text(result));
}

}  // namespace sprat::vulkan
