#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// For a back end with integer kernels. A product or a convolution of dequantised bytes with dequantised
/// weights becomes one of integers, then a scale and a bias; a quantise behind those hands them its scale. A
/// maximum pool and a concatenation work on the bytes. A depthwise convolution sums its integers as floats,
/// which hold them exactly. A result may differ by one step from that of the float operators.
bool use_integers(ir::Graph& graph);

}  // namespace sprat::passes
