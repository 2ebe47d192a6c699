// Which commands must wait for earlier ones.
#pragma once

#include <map>
#include <span>
#include <utility>

#include "backends/vulkan/device/buffer.h"

namespace sprat::vulkan {

class Hazards {
 public:
  /// Notes a command. True if it needs a barrier in front: it reads what one since the last barrier writes,
  /// or writes what one touches.
  bool needs_barrier(const Range& written, std::span<const Range> read);

 private:
  /// Disjoint ranges: the end of each, by its buffer and its start.
  class Ranges {
   public:
    bool overlaps(const Range& range) const;
    void add(const Range& range);

   private:
    std::map<std::pair<VkBuffer, int64_t>, int64_t> ends_;
  };

  Ranges written_;
  Ranges read_;
};

}  // namespace sprat::vulkan
