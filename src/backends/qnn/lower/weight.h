// Constants, on their way to the types and layouts that QNN wants.
#pragma once

#include <optional>

#include "backends/qnn/device/graph_spec.h"

namespace sprat::qnn {

struct Weight {
  ir::Tensor data;
  std::optional<Quantization> quantization;

  const ir::Ints& shape() const { return data.shape(); }
  /// The axis of the scales must stay an axis.
  Weight reshaped(const ir::Ints& shape) const;
  /// Without `moves_elements` only the shape is right, which is all that a validator looks at.
  Weight transposed(const ir::Ints& perm, bool moves_elements) const;

  /// A mask is chosen, multiplied or added.
  enum class Use : uint8_t { other, mask, term };
  /// As floats of that type, which the NPU will hold in 16 bits. It refuses a number beyond their range,
  /// except for one so far below 0 that in such a use it can only stand for minus infinity.
  Weight as_floats(DType dtype, Use use = Use::other) const;
  /// From int64. It refuses a number that does not fit.
  Weight narrowed() const;
  /// A vector, as the int32 that QNN adds to sums of that data and those weights.
  Weight as_bias(const Quantization& data_scale, const Quantization& weight_scales) const;
  /// One float, exactly, as a fixed-point number of that type.
  Weight as_fixed_point(DType dtype) const;

 private:
  std::vector<float> reals() const;
};

/// Refuses a number that is too near 0 for a float16.
void check_precision(float number);

}  // namespace sprat::qnn
