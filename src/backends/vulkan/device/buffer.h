// A VkBuffer with memory of its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/vulkan/device/device.h"

namespace sprat::vulkan {

struct Range {
  VkBuffer buffer = VK_NULL_HANDLE;
  int64_t offset = 0;
  int64_t bytes = 0;
  /// Where the host sees it, or null.
  std::byte* mapped = nullptr;
  /// Of the buffer. Unlike a handle, it is never given out again.
  uint64_t identity = 0;

  Range part(int64_t start, int64_t length) const {
    return {buffer, offset + start, length, mapped ? mapped + start : nullptr, identity};
  }
};

uint64_t new_identity();

/// Who uses a buffer besides kernels. The host sees the last two, and all three where memory is unified.
enum class Purpose : uint8_t { device, upload, download };

/// Buffers of one class serve each other's purposes.
struct MemoryClass {
  uint32_t type = 0;
  bool is_mapped = false;
  bool operator==(const MemoryClass&) const = default;
};

class Buffer {
 public:
  /// The class for each purpose, in order.
  static std::array<MemoryClass, 3> classes_of(Device& device);

  Buffer(Device& device, MemoryClass memory_class, int64_t bytes);

  const Range& range() const { return range_; }
  MemoryClass memory_class() const { return class_; }

 private:
  MemoryClass class_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  Range range_;
};

}  // namespace sprat::vulkan
