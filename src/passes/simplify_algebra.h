#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Removes operators that change nothing, such as x * 1, and gives the others their plainest spelling.
/// Broadcasts move behind elementwise operators, which then work on fewer elements, or disappear.
bool simplify_algebra(ir::Graph& graph);

}  // namespace sprat::passes
