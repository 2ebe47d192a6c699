// Weights on the device, by their contents. Those that no program holds stay for a while, for the next load.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "backends/vulkan/device/buffer.h"

namespace sprat::vulkan {

/// Safe from any thread. It outlives its pins.
class WeightCache {
 public:
  using Pin = std::shared_ptr<const Buffer>;

  WeightCache(const Device& device, int64_t idle_bytes) : device_(device), idle_limit_(idle_bytes) {}

  /// Null if it has none with that checksum and size.
  Pin find(uint64_t checksum, int64_t bytes);
  /// For a buffer whose upload is complete.
  Pin add(uint64_t checksum, Buffer buffer);
  /// Frees the idle ones.
  void trim();

 private:
  struct Entry {
    uint64_t checksum;
    Buffer buffer;
    int64_t pins = 0;
  };
  using Entries = std::list<Entry>;

  Pin pin(Entries::iterator entry, std::unique_lock<std::mutex>& lock);
  void shrink_to(int64_t idle_bytes);

  const Device& device_;
  int64_t idle_limit_;
  std::mutex mutex_;
  /// The last one unpinned is at the front.
  Entries entries_;
};

}  // namespace sprat::vulkan
