#include "passes/rewrite.h"

#include "base/signal.h"

namespace sprat::passes {

using namespace ir;

void replace(Graph& graph, Node* node, Value* value) {
  graph.replace_uses(node->output(), value);
  graph.erase(node);
}

bool edit_nodes(Graph& graph, const std::function<bool(Node*)>& edit) {
  bool changed = false;
  for (Node* node : graph.nodes()) {
    check_signal();
    if (!node->erased()) changed |= edit(node);
  }
  return changed;
}

bool replace_nodes(Graph& graph, const Rule& rule) {
  return edit_nodes(graph, [&](Node* node) {
    Builder builder(graph, node);
    Value* value = rule(builder, node);
    if (value != nullptr) replace(graph, node, value);
    return value != nullptr;
  });
}

}  // namespace sprat::passes
