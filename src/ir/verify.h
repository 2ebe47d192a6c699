#pragma once

#include "ir/graph.h"

namespace sprat::ir {

/// Throws InternalError unless, in the graph and its regions, every value and symbol is defined before it
/// is used, use lists are exact, types fit their operators, and every node has an origin.
void verify(const Graph& graph);

}  // namespace sprat::ir
