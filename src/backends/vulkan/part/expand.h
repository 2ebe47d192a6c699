#pragma once

#include "ir/graph.h"

namespace sprat::vulkan {

/// Spells out the operators that have no kernel in those that have, and computes the small constants, such as
/// biases, that are stored quantised.
void expand(ir::Graph& graph);

}  // namespace sprat::vulkan
