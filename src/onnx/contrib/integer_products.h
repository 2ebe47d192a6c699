// Products of 8-bit integers that give floats.
#pragma once

#include "onnx/contrib/standard.h"

namespace sprat::onnx {

struct QuantizedOperand {
  ir::Value* integers;
  ir::Value* scale;
  /// Null for 0.
  ir::Value* zero_point;
};

/// The exact sums, times both scales. Those of `b` may have a value for each column.
Term scaled_product(NodeContext& node, const QuantizedOperand& a, const QuantizedOperand& b);

}  // namespace sprat::onnx
