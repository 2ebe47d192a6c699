// What integers stand for. In a graph only quantise and dequantise nodes know, but each tensor of QNN's must.
#pragma once

#include "backends/qnn/device/graph_spec.h"
#include "ir/graph.h"

namespace sprat::qnn {

/// Integers of up to 16 bits, which QNN holds as fixed-point numbers.
bool is_fixed_point(DType dtype);
/// From the least of such a type to the greatest.
inline int32_t count_of_steps(DType dtype) { return (1 << 8 * size_of(dtype)) - 1; }
inline int32_t lowest_of(DType dtype) {
  return dtype == DType::i8 || dtype == DType::i16 ? -(count_of_steps(dtype) + 1) / 2 : 0;
}

/// Its result has only elements of its first operand.
bool only_moves(const ir::Node* node);

/// That of a quantise or dequantise. It refuses parameters that QNN cannot state.
Quantization quantization_of(const ir::Node& conversion);

/// Of fixed-point integers: that of the quantise that they come from, else that of the first dequantise that
/// they go to, else a scale of 1. All that moves connect get the same.
Quantization encoding_of(const ir::Value& integers);

}  // namespace sprat::qnn
