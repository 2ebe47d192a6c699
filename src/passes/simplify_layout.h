#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Shortens chains of reshapes and transposes, turns gathers of evenly spaced indices into slices, lets a
/// product read a transposed or flattened operand as it is, and moves views from between a convolution
/// and its activation.
bool simplify_layout(ir::Graph& graph);

}  // namespace sprat::passes
