// Quantised operators. They give the bits of the plain loops.
#pragma once

#include "backends/cpu/lowering.h"

namespace sprat::cpu {

// These three are for a quantise or a dequantise.

/// Null if there is none for its types.
MapKernel find_conversion_kernel(const ir::Node& node);
/// Whether it is between float32 and bytes, with one scale and one zero point.
bool has_one_byte_scale(const ir::Node& node);
ByteScale read_byte_scale(const float* step, const uint8_t* zero_point, DType dtype);

/// For one that has a map kernel.
BindFunction lower_dequantize(Lowering& lowering, const ir::Node& node);
BindFunction lower_dynamic_parameter(Lowering& lowering, const ir::Node& node);
BindFunction lower_integer_matmul(Lowering& lowering, const ir::Node& node);
BindFunction lower_integer_conv(Lowering& lowering, const ir::Node& node);

/// Undoes the copying of dequantises, which matters only until the graph is split.
void merge_dequantizes(ir::Graph& graph);

}  // namespace sprat::cpu
