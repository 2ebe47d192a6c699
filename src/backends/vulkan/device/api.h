// Vulkan's functions. The loader is opened at run time, so the library works where there is none.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include <string_view>

namespace sprat::vulkan {

// clang-format off
#define SPRAT_INSTANCE_FUNCTIONS(X) \
  X(DestroyInstance) X(EnumeratePhysicalDevices) X(GetPhysicalDeviceProperties) \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceMemoryProperties) \
  X(GetPhysicalDeviceQueueFamilyProperties) X(GetPhysicalDeviceFeatures) X(CreateDevice) \
  X(GetDeviceProcAddr)

#define SPRAT_DEVICE_FUNCTIONS(X) \
  X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle) X(AllocateMemory) X(FreeMemory) \
  X(MapMemory) X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) \
  X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences) X(CreateQueryPool) X(DestroyQueryPool) \
  X(GetQueryPoolResults) X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineCache) \
  X(DestroyPipelineCache) X(GetPipelineCacheData) X(CreateComputePipelines) X(DestroyPipeline) \
  X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateDescriptorSetLayout) \
  X(DestroyDescriptorSetLayout) X(CreateDescriptorPool) X(DestroyDescriptorPool) X(AllocateDescriptorSets) \
  X(UpdateDescriptorSets) X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) \
  X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdBindPipeline) X(CmdBindDescriptorSets) \
  X(CmdPushConstants) X(CmdDispatch) X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdPipelineBarrier) \
  X(CmdResetQueryPool) X(CmdWriteTimestamp)
// clang-format on

/// Each member is the function of that name with "vk" in front.
struct Api {
#define SPRAT_MEMBER(name) PFN_vk##name name = nullptr;
  SPRAT_MEMBER(GetInstanceProcAddr)
  SPRAT_INSTANCE_FUNCTIONS(SPRAT_MEMBER)
  SPRAT_DEVICE_FUNCTIONS(SPRAT_MEMBER)
#undef SPRAT_MEMBER

  void load(VkInstance instance);
  void load(VkDevice device);
};

/// That of the system's loader, which stays open.
PFN_vkGetInstanceProcAddr system_loader();

/// Throws out_of_memory or device_failed unless it is a success. `action` follows "cannot".
void check(VkResult result, std::string_view action);

}  // namespace sprat::vulkan
