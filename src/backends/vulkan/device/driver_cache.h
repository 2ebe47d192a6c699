// The driver's own cache of pipelines, kept in a folder between processes.
#pragma once

#include <mutex>
#include <string>

#include "backends/vulkan/device/device.h"

namespace sprat::vulkan {

/// A fault of the file costs only time: one that is stale or damaged never reaches the driver.
class DriverCache {
 public:
  /// With no folder, it lasts as long as the device.
  DriverCache(Device& device, const std::string& folder);

  VkPipelineCache handle() const { return cache_.get(); }
  /// Writes the file if the contents have changed. Safe from any thread.
  void save();

 private:
  std::string read_contents() const;

  Device& device_;
  std::string path_;
  Owned<VkPipelineCache> cache_;
  std::mutex mutex_;
  uint64_t saved_checksum_ = 0;
};

}  // namespace sprat::vulkan
