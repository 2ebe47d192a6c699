#include "backends/vulkan/app.h"

#include <bit>

namespace sprat::testing {
namespace {

App* the_app = nullptr;

}  // namespace

template <auto kMember, class Function>
struct Hook;

template <auto kMember, class Result, class... Arguments>
struct Hook<kMember, Result(VKAPI_PTR*)(Arguments...)> {
  static inline std::string name;

  static Result VKAPI_CALL call(Arguments... arguments) {
    const auto real = [&] { return (the_app->api_.*kMember)(arguments...); };
    the_app->watch(name);
    const VkResult planted = the_app->note_call(name);
    if constexpr (std::is_same_v<decltype(kMember), decltype(&vulkan::Api::CreatePipelineCache)>)
      the_app->initial_cache_bytes = std::get<1>(std::tie(arguments...))->initialDataSize;
    if constexpr (std::is_void_v<Result>) {
      if (!the_app->drops_barriers || name != "CmdPipelineBarrier") real();
    } else {
      return planted == VK_SUCCESS ? real() : planted;
    }
  }
};

App::App() {
  the_app = this;
  const vulkan::Handles own = owner_->handles();
  api_.GetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(own.get_instance_proc_addr);
  api_.load(static_cast<VkInstance>(own.instance));
  api_.load(device_);
}

App::~App() {
  EXPECT_EQ(live_objects(), 0);
  for (const auto& [handle, own] : buffers_) {
    api_.DestroyBuffer(device_, own.buffer, nullptr);
    api_.FreeMemory(device_, own.memory, nullptr);
  }
  the_app = nullptr;
}

PFN_vkVoidFunction App::instance_function(VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(device_function);
  return the_app->api_.GetInstanceProcAddr(instance, name);
}

PFN_vkVoidFunction App::device_function(VkDevice /*device*/, const char* name) {
#define SPRAT_HOOK(function)                                       \
  if (std::string_view(name) == "vk" #function) {                  \
    using Hooked = Hook<&vulkan::Api::function, PFN_vk##function>; \
    if (Hooked::name.empty()) Hooked::name = #function;            \
    return reinterpret_cast<PFN_vkVoidFunction>(Hooked::call);     \
  }
  SPRAT_DEVICE_FUNCTIONS(SPRAT_HOOK)
#undef SPRAT_HOOK
  return nullptr;
}

vulkan::Handles App::handles() {
  vulkan::Handles lent = owner_->handles();
  lent.get_instance_proc_addr = reinterpret_cast<void (*)()>(instance_function);
  lent.lock_queue = [this] {
    queue_.lock();
    is_queue_locked_ = true;
  };
  lent.unlock_queue = [this] {
    is_queue_locked_ = false;
    queue_.unlock();
  };
  return lent;
}

std::unique_ptr<vulkan::Backend> App::lend(std::string_view configuration) {
  return vulkan::adopt_backend(handles(), vulkan_options(configuration));
}

VkResult App::note_call(const std::string& function) {
  EXPECT_TRUE(!function.starts_with("Queue") || is_queue_locked_) << function << " without the lock";
  const std::lock_guard lock(mutex_);
  if (function == failing_ && calls_to_failure_-- == 0) return failure_;
  ++calls_[function];
  return VK_SUCCESS;
}

int64_t App::calls(const std::string& function) const {
  const std::lock_guard lock(mutex_);
  return calls_.contains(function) ? calls_.at(function) : 0;
}

int64_t App::live_objects() const {
  int64_t live = live_allocations();
  const std::lock_guard lock(mutex_);
  for (const auto& [function, count] : calls_) {
    if (function.starts_with("Create")) live += count;
    if (function.starts_with("Destroy")) live -= count;
  }
  return live;
}

void App::fail_call(std::string function, int64_t skipped, VkResult result) {
  const std::lock_guard lock(mutex_);
  failing_ = std::move(function);
  calls_to_failure_ = skipped;
  failure_ = result;
}

bool App::has_failed() {
  const std::lock_guard lock(mutex_);
  failing_.clear();
  return calls_to_failure_ < 0;
}

uint64_t App::make_buffer(const std::vector<float>& contents) {
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = contents.size() * sizeof(float),
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  OwnBuffer own;
  vulkan::check(api_.CreateBuffer(device_, &info, nullptr, &own.buffer), "make the app's buffer");
  VkMemoryRequirements needs;
  api_.GetBufferMemoryRequirements(device_, own.buffer, &needs);
  VkPhysicalDeviceMemoryProperties memory;
  api_.GetPhysicalDeviceMemoryProperties(static_cast<VkPhysicalDevice>(handles().physical_device), &memory);
  VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .allocationSize = needs.size};
  for (uint32_t& type = allocation.memoryTypeIndex;
       (needs.memoryTypeBits >> type & 1U) == 0 ||
       (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0;) {
    ++type;
  }
  vulkan::check(api_.AllocateMemory(device_, &allocation, nullptr, &own.memory), "allocate the app's memory");
  vulkan::check(api_.BindBufferMemory(device_, own.buffer, own.memory, 0), "bind the app's memory");
  void* mapped = nullptr;
  vulkan::check(api_.MapMemory(device_, own.memory, 0, VK_WHOLE_SIZE, 0, &mapped), "map the app's memory");
  own.mapped = {static_cast<float*>(mapped), contents.size()};
  std::ranges::copy(contents, own.mapped.begin());
  return buffers_.emplace(std::bit_cast<uint64_t>(own.buffer), own).first->first;
}

std::vector<float> App::contents(uint64_t buffer) const {
  const std::span<const float> mapped = buffers_.at(buffer).mapped;
  return {mapped.begin(), mapped.end()};
}

}  // namespace sprat::testing
