#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace sprat::passes {

/// Rewrites the graph so that no tensor has more than `limit` axes, wherever the operators allow it.
/// Convolutions, pools, foreign nodes and the edges of graphs keep their ranks, between reshapes. It leaves
/// equal nodes for merge_duplicates, and gathers of evenly spaced indices to simplify_layout before it.
bool reduce_rank(ir::Graph& graph, int64_t limit);

}  // namespace sprat::passes
