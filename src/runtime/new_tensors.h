#pragma once

#include <vector>

#include "ir/tensor.h"
#include "runtime/output_sink.h"

namespace sprat::runtime {

/// Puts each output of a run into a tensor of its own.
class NewTensors : public OutputSink {
 public:
  std::byte* provide(size_t output, DType dtype, std::span<const int64_t> shape, int64_t bytes) override {
    Memory memory(bytes);
    std::byte* elements = memory.data();
    const ir::Tensor tensor(dtype, {shape.begin(), shape.end()}, std::move(memory));
    if (output >= tensors.size()) tensors.resize(output + 1, tensor);
    tensors[output] = tensor;
    return elements;
  }

  /// Whole once the run has succeeded.
  std::vector<ir::Tensor> tensors;
};

}  // namespace sprat::runtime
