// What planning must know of a device.
#pragma once

#include <array>
#include <cstdint>

#include "backends/vulkan/vulkan_backend.h"

namespace sprat::vulkan {

/// Buffers of our own, and tensors within them, begin at multiples of this: the most that a device may ask.
inline constexpr int64_t kPlacement = 256;

struct Traits {
  AdapterKind kind = AdapterKind::other;
  /// The bytes of one binding, and what its offset is a multiple of.
  int64_t max_range = 0;
  int64_t alignment = 0;
  std::array<int64_t, 3> max_groups{};
  int64_t max_invocations = 0;
  std::array<int64_t, 3> max_group_size{};
  int64_t storage_buffers = 0;
  /// The arithmetic of one submission, and so of one dispatch.
  int64_t max_work = 0;
  int64_t memory_cap = 0;
  bool has_subgroup_arithmetic = false;
  /// The host reaches the device's memory without a copy.
  bool is_unified = false;
};

}  // namespace sprat::vulkan
