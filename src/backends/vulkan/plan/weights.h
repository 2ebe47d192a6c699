// A program's constants on the device. They are saved as the model has them, and laid out for the kernels on
// their way to the device, so a binary suits every GPU.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "backend/view.h"
#include "backends/vulkan/device/gpu.h"
#include "ir/tensor.h"

namespace sprat::vulkan {

using backend::Ints;
using backend::View;

/// The elements of `from`, a view of the constant, go where the strides say. The type is the same, or float16
/// for float32.
struct WeightLayout {
  View from;
  Ints strides;
  DType dtype = DType::f32;
  int64_t bytes = 0;
};

/// Safe from any thread. Weights share blocks, since a device allows few allocations.
class Weights {
 public:
  struct Location {
    size_t block = 0;
    int64_t offset = 0;
  };

  explicit Weights(Gpu& gpu) : gpu_(gpu) {}

  /// The same place for the same request. It reads no element.
  Location place(const ir::Tensor& constant, const WeightLayout& layout);
  /// Uploads the block unless the device has it, and keeps it there from now on. The caller holds a Use.
  Range resident(size_t block);
  /// Of all that has been placed.
  int64_t bytes() const;

 private:
  struct Member {
    ir::Tensor constant;
    WeightLayout layout;
    int64_t offset = 0;
  };
  struct Block {
    std::vector<Member> members;
    int64_t bytes = 0;
    WeightCache::Pin pin;
  };

  Buffer upload(const Block& block);

  Gpu& gpu_;
  mutable std::mutex mutex_;
  std::map<std::pair<const std::byte*, ir::Ints>, Location> locations_;
  std::deque<Block> blocks_;
};

}  // namespace sprat::vulkan
