// Walking a graph and replacing its nodes.
#pragma once

#include <functional>

#include "ir/builder.h"
#include "ir/graph.h"

namespace sprat::passes {

/// Gives `value` to the readers of the node's result, then erases the node and all that only it needed.
void replace(ir::Graph& graph, ir::Node* node, ir::Value* value);

/// Calls `edit` on each node in running order, except those that an earlier call added or erased. True if
/// any call returned true.
bool edit_nodes(ir::Graph& graph, const std::function<bool(ir::Node*)>& edit);

/// Gives the value that replaces the node's result, or null. The builder inserts in front of the node.
using Rule = std::function<ir::Value*(ir::Builder&, ir::Node*)>;

/// Offers each node to `rule`, as edit_nodes does. True if any was replaced.
bool replace_nodes(ir::Graph& graph, const Rule& rule);

}  // namespace sprat::passes
