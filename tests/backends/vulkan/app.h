// An application that owns a Vulkan device, lends it to sprat, and watches every call that sprat makes on it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/vulkan/device/api.h"
#include "harness/validation.h"

namespace sprat::testing {

/// One at a time. Functions go by their names without "vk".
class App {
 public:
  App();
  App(const App&) = delete;
  App& operator=(const App&) = delete;
  /// Expects that every object is gone, and that no submission lacked the queue's lock.
  ~App();

  vulkan::Handles handles();
  std::unique_ptr<vulkan::Backend> lend(std::string_view configuration = "vulkan");

  int64_t calls(const std::string& function) const;
  int64_t live_objects() const;
  int64_t live_allocations() const { return calls("AllocateMemory") - calls("FreeMemory"); }
  /// The call after `skipped` more of them gives `result`, and does not count.
  void fail_call(std::string function, int64_t skipped, VkResult result);
  /// Whether that has happened. If not, it no longer will.
  bool has_failed();

  /// With these contents, until the app ends.
  uint64_t make_buffer(const std::vector<float>& contents);
  std::vector<float> contents(uint64_t buffer) const;

  /// Called before each function.
  std::function<void(std::string_view function)> watch = [](std::string_view) {};
  bool drops_barriers = false;
  /// What the last pipeline cache began with.
  size_t initial_cache_bytes = 0;

 private:
  template <auto kMember, class Function>
  friend struct Hook;
  struct OwnBuffer {
    VkBuffer buffer = VK_NULL_HANDLE;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    std::span<float> mapped;
  };

  static PFN_vkVoidFunction VKAPI_CALL instance_function(VkInstance instance, const char* name);
  static PFN_vkVoidFunction VKAPI_CALL device_function(VkDevice device, const char* name);
  VkResult note_call(const std::string& function);

  std::unique_ptr<vulkan::Backend> owner_ = validated_vulkan();
  VkDevice device_ = static_cast<VkDevice>(owner_->handles().device);
  vulkan::Api api_;
  std::map<uint64_t, OwnBuffer> buffers_;
  std::mutex queue_;
  std::atomic<bool> is_queue_locked_ = false;

  mutable std::mutex mutex_;
  std::map<std::string, int64_t> calls_;
  std::string failing_;
  int64_t calls_to_failure_ = 0;
  VkResult failure_ = VK_SUCCESS;
};

}  // namespace sprat::testing
