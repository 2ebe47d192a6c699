#include "partition/flow.h"

#include <algorithm>

#include "ir/symbol_scope.h"

namespace sprat::partition {

Flow::Flow(const ir::Graph& graph, const Binders& binders)
    : graph_(graph), producers_(graph.value_id_limit(), kNone) {
  std::vector<size_t> controls;
  // Control nodes keep their order, so it is enough to wait for the last.
  const auto last_binder = [&](const ir::Node& node) {
    size_t last = kNone;
    if (binders.empty() || is_control(node.op())) return last;
    for (const ir::Symbol symbol : ir::symbols_in(node)) {
      const auto found = binders.find(symbol.id);
      if (found == binders.end()) continue;
      const size_t binder = controls.at(found->second);
      last = last == kNone ? binder : std::max(last, binder);
    }
    return last;
  };

  std::vector<Lists::Entry> edges;
  std::vector<size_t> known_after(graph.value_id_limit(), kNone);
  for (const ir::Node* node : graph.nodes()) {
    const size_t binder = last_binder(*node);
    if (node->op() == ir::Op::dims) {
      size_lists_.push_back({node, binder});
      known_after[node->output()->id()] = binder;
      continue;
    }
    const size_t vertex = nodes_.size();
    const auto wait_for = [&](size_t earlier) {
      if (earlier != kNone) edges.emplace_back(earlier, vertex);
    };
    nodes_.push_back(node);
    for (const ir::Value* operand : node->inputs()) wait_for(known_after[operand->id()]);
    wait_for(binder);
    if (is_control(node->op())) {
      wait_for(controls.empty() ? kNone : controls.back());
      controls.push_back(vertex);
    }
    for (const ir::Value* result : node->outputs()) {
      known_after[result->id()] = vertex;
      producers_[result->id()] = vertex;
    }
  }
  dag_ = Dag(nodes_.size(), std::move(edges));
}

}  // namespace sprat::partition
