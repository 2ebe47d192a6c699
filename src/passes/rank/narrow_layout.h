#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Merges reshapes, and gives each transpose the lowest rank that the reshapes beside it allow without one
/// more node. Unlike simplify_layout, it never moves a node to a higher rank.
bool narrow_layout(ir::Graph& graph);

}  // namespace sprat::passes
