// A value on the device: a buffer of the pool, or a range of the app's.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "backends/vulkan/device/gpu.h"

namespace sprat::vulkan {

class GpuMemory final : public backend::DeviceMemory {
 public:
  /// Whoever works on a value holds this, so that it cannot expire meanwhile. Its range is whole words.
  struct Storage {
    Lease lease;
    Range range;
  };

  static std::shared_ptr<GpuMemory> allocate(const std::shared_ptr<Gpu>& gpu, int64_t bytes);
  static std::shared_ptr<GpuMemory> wrap(const std::shared_ptr<Gpu>& gpu, VkBuffer buffer, int64_t offset,
                                         int64_t bytes);
  /// Throws invalid_handle if it is of another device.
  static GpuMemory& of(backend::DeviceMemory& memory, const Gpu& gpu);

  GpuMemory(std::shared_ptr<Gpu> gpu, int64_t bytes, Storage storage);

  const backend::MemorySpace& space() const override { return *gpu_; }
  int64_t bytes() const override { return bytes_; }
  bool overlaps(const backend::DeviceMemory& other) const override;
  void settle() override;
  void download(std::byte* to, int64_t bytes) override;
  void upload(const std::byte* from, int64_t bytes) override;
  void copy(backend::DeviceMemory& from, int64_t bytes) override;

  /// Throws invalid_handle if it has expired. It does not wait for its contents.
  std::shared_ptr<const Storage> storage() const;
  /// Says which user's run has made it, and how to submit that run's work.
  void set_queue(const void* run, std::function<void()> flush);
  bool is_queued_by(const void* run) const;
  void expire();

 private:
  std::shared_ptr<Gpu> gpu_;
  int64_t bytes_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Storage> storage_;
  const void* run_ = nullptr;
  std::function<void()> flush_;
};

}  // namespace sprat::vulkan
