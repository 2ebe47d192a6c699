#pragma once

#include "base/arithmetic.h"
#include "host/evaluate.h"

namespace sprat::host {

/// A tensor that owns a copy of the array's elements.
inline ir::Tensor copy_of(const ConstArray& array) {
  const auto bytes = static_cast<size_t>(product(array.shape) * size_of(array.dtype));
  return ir::Tensor::copy_of(array.dtype, {array.shape.begin(), array.shape.end()}, {array.data, bytes});
}

}  // namespace sprat::host
