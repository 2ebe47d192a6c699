#include "backends/vulkan/device/device.h"

#include <unistd.h>

#include <algorithm>

#include "base/exiting.h"

namespace sprat::vulkan {
namespace {

// Some tens of milliseconds on a GPU, far from any watchdog, and still much more than a submission costs.
int64_t usual_work(AdapterKind kind) {
  if (kind == AdapterKind::discrete) return 64'000'000'000;
  return kind == AdapterKind::software ? 1'000'000'000 : 4'000'000'000;
}

bool has_unified_memory(AdapterKind kind, const VkPhysicalDeviceMemoryProperties& memory) {
  constexpr VkMemoryPropertyFlags kBoth = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                          VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                          VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  // A discrete GPU may show its memory through the bus, which is no substitute for a copy.
  return (kind == AdapterKind::integrated || kind == AdapterKind::software) &&
         std::ranges::any_of(std::span(memory.memoryTypes, memory.memoryTypeCount),
                             [](const VkMemoryType& type) { return (type.propertyFlags & kBoth) == kBoth; });
}

Traits traits_of(const VkPhysicalDeviceLimits& limits, const Options& options) {
  // Kernels count bytes in 32 bits, and read 16 at a time.
  Traits traits = {
      .max_range = std::min<int64_t>(limits.maxStorageBufferRange, 1 << 30),
      .alignment = std::max<int64_t>(static_cast<int64_t>(limits.minStorageBufferOffsetAlignment), 16),
      .max_invocations = limits.maxComputeWorkGroupInvocations,
      .storage_buffers =
          std::min({limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers, 32U}),
      .memory_cap = options.memory_cap};
  std::ranges::copy(limits.maxComputeWorkGroupCount, traits.max_groups.begin());
  std::ranges::copy(limits.maxComputeWorkGroupSize, traits.max_group_size.begin());
  if (options.minimum_limits) {
    traits.max_range = 128 << 20;
    traits.alignment = kPlacement;
    traits.max_groups = {65535, 65535, 65535};
    traits.max_invocations = 128;
    traits.max_group_size = {128, 128, 64};
    traits.storage_buffers = 4;
  }
  if (options.max_range > 0) traits.max_range = std::min(traits.max_range, options.max_range);
  for (int64_t& count : traits.max_groups)
    count = options.max_groups > 0 ? std::min(count, options.max_groups) : count;
  return traits;
}

}  // namespace

Device::Device(std::unique_ptr<Instance> instance, Handles handles, const Options& options)
    : instance_(std::move(instance)), handles_(std::move(handles)), process_(getpid()) {
  if (!handles_.get_instance_proc_addr)
    handles_.get_instance_proc_addr = reinterpret_cast<void (*)()>(system_loader());
  api_.GetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(handles_.get_instance_proc_addr);
  api_.load(static_cast<VkInstance>(handles_.instance));
  auto* physical = static_cast<VkPhysicalDevice>(handles_.physical_device);
  adapter_ = describe_adapter(api_, physical);
  if (!adapter_.obstacle.empty())
    fail(ErrorCode::device_failed, in_quotes(adapter_.name), ": ", adapter_.obstacle);
  const std::vector<VkQueueFamilyProperties> families = queue_families(api_, physical);
  if (handles_.queue_family >= families.size() ||
      (families[handles_.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    fail(ErrorCode::invalid_argument, "queue family ", handles_.queue_family,
         " cannot compute; give a queue of one that can");
  }
  timestamp_bits_ = families[handles_.queue_family].timestampValidBits;
  api_.load(handle());
  api_.GetPhysicalDeviceProperties(physical, &properties_);
  api_.GetPhysicalDeviceMemoryProperties(physical, &memory_);

  const VkPhysicalDeviceSubgroupProperties subgroups = subgroup_properties(api_, physical);
  traits_ = traits_of(properties_.limits, options);
  traits_.kind = adapter_.kind;
  traits_.max_work = options.max_work > 0 ? options.max_work : usual_work(adapter_.kind);
  traits_.has_subgroup_arithmetic = !options.minimum_limits &&
                                    (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                                    (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0;
  traits_.is_unified = !options.staging && has_unified_memory(adapter_.kind, memory_);
}

Device::Use::Use(Device& device) : device_(device) {
  device.check_usable();  // Before the lock too, which a fork may have left held.
  const std::lock_guard lock(device.mutex_);
  device.check_usable();
  ++device.users_;
}

Device::Use::~Use() {
  const std::lock_guard lock(device_.mutex_);
  if (--device_.users_ == 0) device_.unused_.notify_all();
}

bool Device::is_forked() const { return getpid() != process_; }
bool Device::is_usable() const { return state_ == State::working && !is_forked(); }

void Device::check_usable() const {
  if (is_forked()) {
    fail(ErrorCode::device_failed,
         "a Vulkan device does not survive a fork; start the process afresh, as with \"spawn\"");
  }
  const State state = state_;
  if (state == State::retired)
    fail(ErrorCode::device_failed, "the Vulkan device was retired; load the model on another");
  if (state == State::lost) vulkan::check(VK_ERROR_DEVICE_LOST, "go on");
}

void Device::check(VkResult result, std::string_view action) {
  State working = State::working;
  if (result == VK_ERROR_DEVICE_LOST) state_.compare_exchange_strong(working, State::lost);
  vulkan::check(result, action);
}

// The app's lock comes first, so that an app which holds it may take ours.
void Device::lock_queue() {
  if (handles_.lock_queue) handles_.lock_queue();
  queue_mutex_.lock();
}

void Device::unlock_queue() {
  queue_mutex_.unlock();
  if (handles_.unlock_queue) handles_.unlock_queue();
}

void Device::submit(VkCommandBuffer commands, VkFence fence) {
  check(api_.ResetFences(handle(), 1, &fence), "reset a fence");
  const VkSubmitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  lock_queue();
  const auto unlock = [](Device* device) { device->unlock_queue(); };
  const std::unique_ptr<Device, decltype(unlock)> locked(this);
  check_usable();
  check(api_.QueueSubmit(static_cast<VkQueue>(handles_.queue), 1, &info, fence), "submit its work");
  ++backend::statistics().submissions;
}

VkResult Device::wait(VkFence fence) noexcept {
  const VkResult result = api_.WaitForFences(handle(), 1, &fence, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS) return result;
  // What the work has done is unknown, so the device cannot be trusted again.
  State working = State::working;
  state_.compare_exchange_strong(working, State::lost);
  lock_queue();
  api_.QueueWaitIdle(static_cast<VkQueue>(handles_.queue));
  unlock_queue();
  return VK_ERROR_DEVICE_LOST;
}

void Device::retire() {
  if (is_forked()) return;
  std::unique_lock lock(mutex_);
  state_ = State::retired;
  unused_.wait(lock, [&] { return users_ == 0; });
  for (auto object = objects_.rbegin(); object != objects_.rend(); ++object) {
    if (*object) std::exchange(*object, nullptr)();
  }
}

void Device::destroy(Objects::iterator entry) noexcept {
  if (is_forked() || process_is_exiting()) return;
  const std::lock_guard lock(mutex_);
  if (*entry) (*entry)();
  objects_.erase(entry);
}

}  // namespace sprat::vulkan
