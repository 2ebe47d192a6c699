// What each composite means, in primitives.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace sprat::ir {

/// Replaces a composite node by its pieces, which may include simpler composites.
void decompose(Graph& graph, Node* composite);

/// Decomposes each composite that is `wanted`, those among the pieces too. It leaves the regions alone.
void decompose_where(Graph& graph, const std::function<bool(const Node&)>& wanted);

}  // namespace sprat::ir
