// Our tensors as QNN takes them, and back.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/qnn/device/abi.h"
#include "backends/qnn/device/graph_spec.h"

namespace sprat::qnn {

/// Throws unsupported for a type that QNN lacks.
uint32_t element_of(DType dtype, bool quantized);

/// Owns all that QNN's description points to, so it does not move.
class DescribedTensor {
 public:
  /// Throws unsupported for a tensor that QNN cannot hold.
  explicit DescribedTensor(const TensorSpec& spec);
  DescribedTensor(const DescribedTensor&) = delete;
  DescribedTensor& operator=(const DescribedTensor&) = delete;

  abi::Tensor tensor;
  /// Of its elements.
  uint32_t bytes = 0;

 private:
  std::string name_;
  std::vector<uint32_t> sizes_;
  std::vector<abi::Step> steps_;
  std::optional<ir::Tensor> data_;
};

/// An input or output that a binary lists. Throws unsupported for one that sprat would not have made.
TensorSpec spec_of(const abi::Tensor& tensor);

}  // namespace sprat::qnn
