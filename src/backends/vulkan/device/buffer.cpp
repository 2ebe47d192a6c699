#include "backends/vulkan/device/buffer.h"

#include <atomic>

namespace sprat::vulkan {
namespace {

Owned<VkBuffer> make_buffer(Device& device, int64_t bytes) {
  const VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = static_cast<VkDeviceSize>(bytes),
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  return device.make(device.api().CreateBuffer, device.api().DestroyBuffer, info, "make a buffer");
}

VkMemoryRequirements requirements_of(const Device& device, VkBuffer buffer) {
  VkMemoryRequirements requirements;
  device.api().GetBufferMemoryRequirements(device.handle(), buffer, &requirements);
  return requirements;
}

}  // namespace

uint64_t new_identity() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

std::array<MemoryClass, 3> Buffer::classes_of(Device& device) {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kSeen =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  // All buffers of one usage allow the same types, and drivers list the quickest first.
  const uint32_t allowed = requirements_of(device, make_buffer(device, kPlacement).get()).memoryTypeBits;
  const VkPhysicalDeviceMemoryProperties& memory = device.memory_properties();
  const auto first_with = [&](std::initializer_list<VkMemoryPropertyFlags> wishes) -> MemoryClass {
    for (const VkMemoryPropertyFlags wish : wishes) {
      for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
        if ((allowed >> type & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & wish) == wish)
          return {type, (wish & kSeen) != 0};
      }
    }
    fail(ErrorCode::device_failed, in_quotes(device.adapter().name), " has no memory for storage buffers");
  };
  const MemoryClass download = first_with({kSeen | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kSeen});
  if (!device.traits().is_unified) return {first_with({kLocal, 0}), first_with({kSeen}), download};
  const MemoryClass shared = first_with({kLocal | kSeen, kSeen});
  return {shared, shared, download};
}

Buffer::Buffer(Device& device, MemoryClass memory_class, int64_t bytes)
    : class_(memory_class), buffer_(make_buffer(device, bytes)) {
  const Api& api = device.api();
  const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .allocationSize = requirements_of(device, buffer_.get()).size,
                                     .memoryTypeIndex = class_.type};
  memory_ = device.make(api.AllocateMemory, api.FreeMemory, info, cat("allocate ", bytes, " bytes"));
  device.check(api.BindBufferMemory(device.handle(), buffer_.get(), memory_.get(), 0), "bind memory");
  void* mapped = nullptr;
  if (class_.is_mapped)
    device.check(api.MapMemory(device.handle(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "map memory");
  range_ = {buffer_.get(), 0, bytes, static_cast<std::byte*>(mapped), new_identity()};
  ++backend::statistics().allocations;
}

}  // namespace sprat::vulkan
