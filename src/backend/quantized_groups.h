// The patterns that a machine for integers runs as one operator.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace sprat::backend {

/// What a back end builds its groups() from. Each is in running order, and is one of:
/// - An operator with the static dequantises of its operands, and the quantise of its result if it has one.
///   A product's bias, a clamp, and the changes of layout or float type on the way belong to it.
/// - A dynamically quantised linear layer, from the choice of its parameters to its bias.
/// Operators that share a node give groups that overlap. Regions are left out.
std::vector<std::vector<const ir::Node*>> quantized_groups(const ir::Graph& graph);

}  // namespace sprat::backend
