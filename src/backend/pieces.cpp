#include "backend/pieces.h"

#include "ir/decompose.h"

namespace sprat::backend {
namespace {

ir::Graph graph_of(const ir::Node& node) {
  ir::Graph graph;
  ir::NodeSpec spec = {.op = node.op(), .attributes = node.attributes(), .origin = node.origin};
  for (const ir::Value* operand : node.inputs()) {
    const ir::Tensor* constant = operand->constant();
    spec.inputs.push_back(constant ? graph.add_constant(*constant) : graph.add_input(operand->type()));
  }
  graph.add_output(graph.add_node(std::move(spec))->output());
  return graph;
}

}  // namespace

std::optional<std::string> refusal_even_in_pieces(const Backend& backend, const ir::Node& node) {
  std::optional<std::string> refusal = backend.refusal(node);
  if (!refusal || !ir::is_composite(node.op())) return refusal;
  ir::Graph pieces = graph_of(node);
  decompose_refused(pieces, backend);
  for (const ir::Node* piece : pieces.nodes()) {
    const std::optional<std::string> reason = backend.refusal(*piece);
    if (!reason) continue;
    return reason == refusal ? *refusal
                             : cat(*refusal, "; nor does it take the ", piece->op(), " in it: ", *reason);
  }
  return std::nullopt;
}

std::unordered_set<const ir::Node*> taken_in_groups(const ir::Graph& graph, const Backend& backend) {
  std::unordered_set<const ir::Node*> taken;
  for (const Group& group : backend.groups(graph)) {
    if (!group.refusal) taken.insert(group.nodes.begin(), group.nodes.end());
  }
  return taken;
}

void decompose_refused(ir::Graph& graph, const Backend& backend) {
  const std::unordered_set<const ir::Node*> grouped = taken_in_groups(graph, backend);
  ir::decompose_where(
      graph, [&](const ir::Node& node) { return !grouped.contains(&node) && backend.refusal(node); });
}

}  // namespace sprat::backend
