#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Where an attention's keys and values repeat each head for several heads of the queries, gives those
/// queries an axis of their own, along which the keys and values broadcast without a copy.
bool group_queries(ir::Graph& graph);

}  // namespace sprat::passes
