#include "backends/qnn/part/support.h"

#include <algorithm>

#include "backend/quantized_groups.h"
#include "backends/qnn/lower/lowering.h"

namespace sprat::qnn {

std::optional<std::string> refusal_of(const Npu& npu, std::span<const ir::Node* const> nodes) {
  const auto is_outside = [&](const ir::Use& use) { return std::ranges::count(nodes, use.node) == 0; };
  std::vector<const ir::Value*> outputs;
  for (const ir::Node* node : nodes) {
    if (node == nodes.back() || std::ranges::any_of(node->output()->uses(), is_outside))
      outputs.push_back(node->output());
  }
  try {
    Lowering(npu, nodes, {}, false).run(outputs);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    return error.what();
  }
}

std::vector<backend::Group> groups_of(const Npu& npu, const ir::Graph& graph) {
  std::vector<std::vector<const ir::Node*>> groups = backend::quantized_groups(graph);
  std::unordered_set<const ir::Node*> grouped;
  for (const auto& members : groups) grouped.insert(members.begin(), members.end());
  const auto prepares_constant = [](const ir::Value* value) { return !constant_chain(value).empty(); };
  for (const ir::Node* node : graph.nodes()) {
    if (ir::belongs_to_runtime(node->op()) || grouped.contains(node) || prepares_constant(node->output()))
      continue;
    if (std::ranges::any_of(node->inputs(), prepares_constant)) groups.push_back({node});
  }

  std::vector<backend::Group> judged;
  for (const auto& members : groups) {
    std::vector<const ir::Node*> nodes;
    const auto take = [&](const ir::Node* node) {
      if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
    };
    for (const ir::Node* member : members) {
      for (const ir::Value* operand : member->inputs()) std::ranges::for_each(constant_chain(operand), take);
      take(member);
    }
    std::optional<std::string> refusal = refusal_of(npu, nodes);
    judged.push_back({std::move(nodes), std::move(refusal)});
  }
  return judged;
}

}  // namespace sprat::qnn
