#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Finds each connected group of operators that work in any order of axes, and gives it the order that
/// leaves the fewest elements to transpose at its edge, of those that need no more transposes than now.
/// Chains with reshapes in them are left for simplify_layout to merge.
bool cancel_transposes(ir::Graph& graph);

}  // namespace sprat::passes
