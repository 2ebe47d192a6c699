// All of a device's memory but its weights, under one cap.
#pragma once

#include <list>
#include <mutex>

#include "backends/vulkan/device/buffer.h"

namespace sprat::vulkan {

class BufferPool;

/// A buffer that goes back to its pool, which outlives it.
class Lease {
 public:
  Lease() = default;
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept {
    std::swap(pool_, other.pool_);
    buffer_.swap(other.buffer_);
    return *this;
  }
  ~Lease();

  /// Empty if it holds none.
  Range range() const { return buffer_.empty() ? Range() : buffer_.front().range(); }

 private:
  friend class BufferPool;
  BufferPool* pool_ = nullptr;
  /// Of one, so that it moves between lists without allocating.
  std::list<Buffer> buffer_;
};

/// Safe from any thread.
class BufferPool {
 public:
  explicit BufferPool(Device& device) : device_(device), classes_(Buffer::classes_of(device)) {}

  MemoryClass class_for(Purpose purpose) const { return classes_.at(static_cast<size_t>(purpose)); }

  /// The idle buffer of that identity, so that a recording stays good; else the best fit that wastes at most
  /// half or 4 KiB; else a new one. Throws out_of_memory if that would pass the cap with all idle ones freed.
  Lease take(Purpose purpose, int64_t bytes, uint64_t identity = 0);
  /// Frees the idle ones.
  void trim();

 private:
  friend class Lease;
  void free_oldest();

  Device& device_;
  std::array<MemoryClass, 3> classes_;
  std::mutex mutex_;
  /// The last one back is at the front.
  std::list<Buffer> idle_;
  /// Idle or not.
  int64_t total_bytes_ = 0;
};

}  // namespace sprat::vulkan
