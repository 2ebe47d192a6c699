#pragma once

#include "ir/scanner.h"
#include "ir/tensor.h"

namespace sprat::ir {

/// Reads the elements of a constant of this static type: all of them, one for all, or `random(SEED)`.
Tensor parse_elements(Scanner& in, const TensorType& type);

}  // namespace sprat::ir
