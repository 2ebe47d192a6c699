#include "passes/rank/narrow_layout.h"

#include "passes/axis_map.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rank/conversion.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

bool narrow_transpose(Graph& graph, Node* transpose) {
  std::vector<Node*> chain = {made_for_one_by(transpose->input(0), Op::reshape), transpose,
                              read_only_by(transpose->output(), Op::reshape)};
  std::erase(chain, nullptr);
  Value* source = chain.front()->input(0);
  AxisMap map(source->shape());
  Builder builder(graph, chain.back(), transpose->origin);
  for (const Node* node : chain) {
    if (!map.apply(*node)) return false;
    builder.absorb(node);
  }
  if (!map.moves_data()) return false;

  for (int64_t rank = std::ssize(map.lowest_plan().perm); rank < transpose->output()->rank(); ++rank) {
    const LayoutPlan plan = map.plan(rank);
    const size_t reshapes =
        (plan.before != source->shape() ? 1 : 0) + (permute(plan.before, plan.perm) != plan.after ? 1 : 0);
    if (reshapes >= chain.size()) continue;
    replace(graph, chain.back(),
            builder.reshape(builder.transpose(builder.reshape(source, plan.before), plan.perm), plan.after));
    return true;
  }
  return false;
}

}  // namespace

bool narrow_layout(Graph& graph) {
  const bool merged = replace_nodes(graph, [](Builder& builder, Node* node) -> Value* {
    if (node->op() != Op::reshape || made_by(node->input(0), Op::reshape) == nullptr) return nullptr;
    return reshaped(builder, node->input(0), node->output()->shape());
  });
  return edit_nodes(
             graph,
             [&](Node* node) { return node->op() == Op::transpose && narrow_transpose(graph, node); }) ||
         merged;
}

}  // namespace sprat::passes
