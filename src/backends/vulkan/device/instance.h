// Finding a GPU, and opening it.
#pragma once

#include <memory>
#include <vector>

#include "backends/vulkan/device/api.h"
#include "backends/vulkan/vulkan_backend.h"

namespace sprat::vulkan {

Adapter describe_adapter(const Api& api, VkPhysicalDevice physical);
std::vector<VkQueueFamilyProperties> queue_families(const Api& api, VkPhysicalDevice physical);
VkPhysicalDeviceSubgroupProperties subgroup_properties(const Api& api, VkPhysicalDevice physical);

/// An instance of our own, and at most one device of it.
class Instance {
 public:
  /// What the validation layer finds, hazards included, goes to the log as errors.
  explicit Instance(bool validate);

  /// The best first.
  std::vector<std::pair<Adapter, VkPhysicalDevice>> adapters() const;
  /// `position` is as Options::device.
  Handles open_device(int64_t position);

 private:
  struct Objects {
    Objects() = default;
    Objects(const Objects&) = delete;
    Objects& operator=(const Objects&) = delete;
    ~Objects();

    Api api;
    VkInstance instance = VK_NULL_HANDLE;
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    VkDevice device = VK_NULL_HANDLE;
  };

  Objects own_;
};

}  // namespace sprat::vulkan
