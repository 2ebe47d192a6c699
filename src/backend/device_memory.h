// Tensors that lie on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sprat::backend {

class DeviceMemory;

/// The memory of one device. Safe from any thread.
class MemorySpace {
 public:
  virtual ~MemorySpace() = default;
  virtual std::shared_ptr<DeviceMemory> allocate(int64_t bytes) const = 0;
};

/// Dense elements. It keeps its space alive. Each function has done its work when it returns.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  virtual const MemorySpace& space() const = 0;
  virtual int64_t bytes() const = 0;
  virtual bool overlaps(const DeviceMemory& other) const = 0;

  /// Waits for the work that gives its contents. Throws invalid_handle if it has expired.
  virtual void settle() = 0;

  // These take the first `bytes` of it.
  virtual void download(std::byte* to, int64_t bytes) = 0;
  virtual void upload(const std::byte* from, int64_t bytes) = 0;
  /// `from` is in the same space.
  virtual void copy(DeviceMemory& from, int64_t bytes) = 0;
};

}  // namespace sprat::backend
