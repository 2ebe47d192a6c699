#include "passes/rewrite.h"

#include "base/signal.h"

namespace sprat::passes {

using namespace ir;

void replace(Graph& graph, Node* node, Value* value) {
  graph.replace_uses(node->output(), value);
  graph.erase(node);
}

namespace {

template <class Object>
void prefetch(const Object* object) {
  for (size_t offset = 0; offset < sizeof(Object); offset += kAlignment)
    __builtin_prefetch(reinterpret_cast<const char*>(object) + offset);
}

// A large graph outgrows the caches. Each step here reads what the one before it asked for some nodes ago.
void prefetch_after(std::span<Node* const> nodes, size_t position) {
  constexpr size_t kLead = 4;
  if (position + 3 * kLead >= nodes.size()) return;
  prefetch(nodes[position + 3 * kLead]);
  __builtin_prefetch(static_cast<const void*>(nodes[position + 2 * kLead]->inputs().data()));
  __builtin_prefetch(static_cast<const void*>(nodes[position + 2 * kLead]->outputs().data()));
  for (const Value* result : nodes[position + kLead]->outputs()) prefetch(result);
}

}  // namespace

bool edit_nodes(Graph& graph, const std::function<bool(Node*)>& edit) {
  bool changed = false;
  const std::vector<Node*> nodes = graph.nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    check_signal();
    prefetch_after(nodes, i);
    if (!nodes[i]->erased()) changed |= edit(nodes[i]);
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
