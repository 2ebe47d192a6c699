// Quantised operators. They give the bits of the plain loops.
#pragma once

#include "backends/cpu/lowering.h"

namespace sprat::cpu {

/// For a quantise or a dequantise. Null if there is none for its types.
MapKernel find_conversion_kernel(const ir::Node& node);

BindFunction lower_dynamic_parameter(Lowering& lowering, const ir::Node& node);
BindFunction lower_integer_matmul(Lowering& lowering, const ir::Node& node);
BindFunction lower_integer_conv(Lowering& lowering, const ir::Node& node);

/// Undoes the copying of dequantises, which matters only until the graph is split.
void merge_dequantizes(ir::Graph& graph);

}  // namespace sprat::cpu
