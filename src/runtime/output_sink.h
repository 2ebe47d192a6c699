#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backend/device_memory.h"
#include "base/dtype.h"

namespace sprat::runtime {

/// Where a run's outputs go: the caller provides their memory, and the parts write straight into it.
class OutputSink {
 public:
  virtual ~OutputSink() = default;

  /// Called once for each output of a run that succeeds, in any order, on the thread that called `run`, as
  /// soon as its shape is known. Gives `bytes` of naturally aligned memory that overlaps no input or other
  /// output. `shape` lasts only for the call. It may throw, which ends the run.
  virtual std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) = 0;

  virtual bool wants_on_device(size_t /*output*/) const { return false; }
  /// In place of provide(), for those: at least `bytes`, in `space` or another of the program's.
  virtual std::shared_ptr<backend::DeviceMemory> provide_on_device(size_t /*output*/, DType /*dtype*/,
                                                                   std::span<const int64_t> /*shape*/,
                                                                   int64_t bytes,
                                                                   const backend::MemorySpace& space) {
    return space.allocate(bytes);
  }
};

}  // namespace sprat::runtime
