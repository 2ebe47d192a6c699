// Answers QNN's requests for the weights of a binary that the caller holds.
#pragma once

#include <cstddef>
#include <span>

#include "backends/qnn/device/library.h"

namespace sprat::qnn {

/// What the host reads is lent where it lies. The NPU can read only DMA buffers, so what it needs is copied
/// into one of the driver's. The binary outlives this, and this the context.
class WeightLender {
 public:
  WeightLender(const Library& library, std::span<const std::byte> binary);
  WeightLender(const WeightLender&) = delete;
  WeightLender& operator=(const WeightLender&) = delete;

  const abi::WeightCallbacks* callbacks() const { return &callbacks_; }

 private:
  static abi::Status provide(abi::WeightRequest request, abi::WeightReply* reply, void* user);
  static abi::Status release(abi::WeightReturn given, void* user);

  std::span<const std::byte> binary_;
  abi::WeightCallbacks callbacks_;
  void* (*allocate_)(int heap, uint32_t flags, int bytes) = nullptr;
  int (*descriptor_of_)(void* data) = nullptr;
  void (*free_)(void* data) = nullptr;
};

}  // namespace sprat::qnn
