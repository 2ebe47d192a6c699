#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Removes the nodes that no output or requirement depends on.
bool remove_dead_code(ir::Graph& graph);

}  // namespace sprat::passes
