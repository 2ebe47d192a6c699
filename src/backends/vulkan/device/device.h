// A VkDevice and its queue, ours or the app's, and the lives of the objects that we make on it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "backends/vulkan/device/instance.h"
#include "backends/vulkan/device/traits.h"

namespace sprat::vulkan {

class Device;

/// The device can destroy it early, when it is retired. Otherwise the device outlives it.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept { swap(other); }
  Owned& operator=(Owned&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Owned();

  Handle get() const { return handle_; }

 private:
  friend class Device;
  void swap(Owned& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(entry_, other.entry_);
  }

  Device* device_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
  std::list<std::function<void()>>::iterator entry_;
};

/// Safe from any thread.
class Device {
 public:
  /// `instance` is that of the handles, or null if they are the app's.
  Device(std::unique_ptr<Instance> instance, Handles handles, const Options& options);

  const Api& api() const { return api_; }
  VkDevice handle() const { return static_cast<VkDevice>(handles_.device); }
  const Handles& handles() const { return handles_; }
  const Adapter& adapter() const { return adapter_; }
  const Traits& traits() const { return traits_; }
  const VkPhysicalDeviceProperties& properties() const { return properties_; }
  const VkPhysicalDeviceMemoryProperties& memory_properties() const { return memory_; }
  /// 0 if its queue has no timestamps.
  uint32_t timestamp_bits() const { return timestamp_bits_; }

  /// Whoever calls Vulkan or touches mapped memory holds one, and retire() waits for them.
  class Use {
   public:
    /// Throws device_failed if the device is lost or retired.
    explicit Use(Device& device);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Device& device_;
  };

  /// `create(Handle*)` gives a VkResult.
  template <class Handle, class Create>
  Owned<Handle> own(const Create& create,
                    void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                    std::string_view action);
  template <class Handle, class Info>
  Owned<Handle> make(VkResult(VKAPI_PTR* create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                                 Handle*),
                     void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const Info& info, std::string_view action) {
    return own<Handle>([&](Handle* made) { return create(handle(), &info, nullptr, made); }, destroy, action);
  }

  /// As vulkan::check, and remembers a lost device.
  void check(VkResult result, std::string_view action);
  void submit(VkCommandBuffer commands, VkFence fence);
  /// Even if it fails, the work is over when it returns.
  VkResult wait(VkFence fence) noexcept;

  void lock_queue();
  void unlock_queue();

  bool is_usable() const;
  bool is_forked() const;
  void retire();

 private:
  template <class Handle>
  friend class Owned;
  using Objects = std::list<std::function<void()>>;
  enum class State : uint8_t { working, lost, retired };

  void check_usable() const;
  void destroy(Objects::iterator entry) noexcept;

  std::unique_ptr<Instance> instance_;
  Handles handles_;
  Api api_;
  Adapter adapter_;
  Traits traits_;
  VkPhysicalDeviceProperties properties_{};
  VkPhysicalDeviceMemoryProperties memory_{};
  uint32_t timestamp_bits_ = 0;
  int process_;

  std::mutex queue_mutex_;
  std::atomic<State> state_ = State::working;
  /// Guards the members below.
  std::mutex mutex_;
  std::condition_variable unused_;
  int64_t users_ = 0;
  /// What destroys each, oldest first. Those of a retired device are empty.
  Objects objects_;
};

template <class Handle, class Create>
Owned<Handle> Device::own(const Create& create,
                          void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                          std::string_view action) {
  // Allocated first, so that nothing can fail once the object exists.
  const auto made = std::make_shared<Handle>();
  Objects entry = {[device = handle(), destroy, made] { destroy(device, *made, nullptr); }};
  check(create(made.get()), action);
  Owned<Handle> owned;
  owned.device_ = this;
  owned.handle_ = *made;
  owned.entry_ = entry.begin();
  const std::lock_guard lock(mutex_);
  objects_.splice(objects_.end(), entry);
  return owned;
}

template <class Handle>
Owned<Handle>::~Owned() {
  if (device_) device_->destroy(entry_);
}

}  // namespace sprat::vulkan
