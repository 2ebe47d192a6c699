#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Makes one of nodes that compute the same, and of constants that are small and equal or that share their
/// elements.
bool merge_duplicates(ir::Graph& graph);

}  // namespace sprat::passes
