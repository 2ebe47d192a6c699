// Quantised operators. They give the bits of the plain loops.
#pragma once

#include "backends/cpu/fusion.h"
#include "backends/cpu/lowering.h"

namespace sprat::cpu {

// These two are for a quantise or a dequantise.

/// Null if there is none for its types.
MapKernel find_conversion_kernel(const ir::Node& node);
ByteScale read_byte_scale(const float* step, const uint8_t* zero_point, DType dtype);

/// As lower_chain. The sum of two quantised tensors is one kernel, and a lone dequantise may be left to the
/// depthwise convolution that reads it.
BindFunction lower_chain_of_any_type(Lowering& lowering, const Group& group);

BindFunction lower_dynamic_parameter(Lowering& lowering, const ir::Node& node);
BindFunction lower_integer_matmul(Lowering& lowering, const ir::Node& node);
BindFunction lower_integer_conv(Lowering& lowering, const ir::Node& node);

/// Undoes the copying of dequantises, which matters only until the graph is split.
void merge_dequantizes(ir::Graph& graph);

}  // namespace sprat::cpu
