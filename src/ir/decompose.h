// What each composite means, in primitives.
#pragma once

#include "ir/graph.h"

namespace sprat::ir {

/// Replaces a composite node by its pieces, which may include simpler composites.
void decompose(Graph& graph, Node* composite);

}  // namespace sprat::ir
