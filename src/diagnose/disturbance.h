// Floats that are a little off, to see what a model makes of errors that are no fault. Other tensors, and
// those of whole numbers alone, such as masks, stay as they are.
#pragma once

#include <cstdint>

#include "ir/tensor.h"

namespace sprat::diagnose {

/// Off by about as much as a long sum in float32 is.
ir::Tensor in_last_bits(const ir::Tensor& tensor);

/// With any error up to `tolerance`, as Difference measures it.
ir::Tensor within_tolerance(const ir::Tensor& tensor, double tolerance, uint64_t seed);

}  // namespace sprat::diagnose
