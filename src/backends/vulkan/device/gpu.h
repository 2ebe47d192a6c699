// An open device with all that its programs and values share.
#pragma once

#include <memory>

#include "backend/device_memory.h"
#include "backends/vulkan/device/buffer_pool.h"
#include "backends/vulkan/device/pipelines.h"
#include "backends/vulkan/device/weight_cache.h"

namespace sprat::vulkan {

class Gpu final : public backend::MemorySpace, public std::enable_shared_from_this<Gpu> {
 public:
  /// While anything holds one of these options that still works, this gives that one again.
  static std::shared_ptr<Gpu> open(const Options& options);
  static std::shared_ptr<Gpu> adopt(const Handles& handles, const Options& options);

  std::shared_ptr<backend::DeviceMemory> allocate(int64_t bytes) const override;

  // Through staging buffers of a bounded size, where the host cannot see the range. The caller holds a Use.
  void write(const std::byte* from, const Range& to);
  void read(const Range& from, std::byte* to);

  /// Frees the buffers and weights that are idle.
  void trim();

  Device device;
  BufferPool buffers;
  WeightCache weights;
  Pipelines pipelines;

 private:
  Gpu(std::unique_ptr<Instance> instance, const Handles& handles, const Options& options);
  static std::shared_ptr<Gpu> make(std::unique_ptr<Instance> instance, const Handles& handles,
                                   const Options& options);
  void copy(const Range& from, const Range& to);
  int64_t staging_bytes() const;
};

}  // namespace sprat::vulkan
