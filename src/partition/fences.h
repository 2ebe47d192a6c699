// Keeps the passes from fusing nodes that the user has placed differently.
#pragma once

#include "ir/graph.h"
#include "partition/wishes.h"

namespace sprat::partition {

/// Puts a fence on each edge between nodes whose pins or exclusions differ, in the regions too.
void add_fences(ir::Graph& graph, const Wishes& wishes);
void remove_fences(ir::Graph& graph);

}  // namespace sprat::partition
