#pragma once

#include "ir/graph.h"
#include "partition/wishes.h"

namespace sprat::partition {

/// Makes the nodes in the body of a branch or loop that the user has placed stand for that node too, so that
/// they are placed alike, unless they have a pin of their own.
void hand_down_wishes(ir::Graph& graph, const Wishes& wishes);

}  // namespace sprat::partition
