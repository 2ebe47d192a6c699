#include "partition/fences.h"

#include <map>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "partition/lists.h"

namespace sprat::partition {

void add_fences(ir::Graph& graph, const Wishes& wishes) {
  if (!wishes.has_rules()) return;
  // A side is a pin and a list of exclusions. Side 0 has neither, and the graph's inputs lie on it.
  using Place = std::pair<size_t, std::vector<size_t>>;
  std::map<Place, int64_t> sides = {{Place(kNone, {}), 0}};
  std::vector<int64_t> side_of_value(graph.value_id_limit());
  std::map<std::pair<int64_t, int64_t>, ir::Value*> fenced;

  for (ir::Node* node : graph.nodes()) {
    for (ir::Graph& region : node->regions()) add_fences(region, wishes);
    if (ir::belongs_to_runtime(node->op())) continue;
    const Wish wish = wishes.of(*node);
    Place place(wish.pin ? wish.pin->backend : kNone, {});
    for (const Rule rule : wish.exclusions) place.second.push_back(rule.backend);
    const int64_t side = sides.try_emplace(std::move(place), std::ssize(sides)).first->second;

    for (const ir::Value* result : node->outputs()) side_of_value[result->id()] = side;
    for (int64_t i = 0; i < std::ssize(node->inputs()); ++i) {
      ir::Value* operand = node->input(i);
      if (operand->constant() || side_of_value[operand->id()] == side) continue;
      ir::Value*& fence = fenced[{operand->id(), side}];
      if (!fence) fence = ir::Builder(graph, node).add(ir::Op::fence, {operand}, ir::FenceAttrs{side});
      graph.set_input(node, i, fence);
    }
  }
}

void remove_fences(ir::Graph& graph) {
  for (ir::Node* node : graph.nodes()) {
    for (ir::Graph& region : node->regions()) remove_fences(region);
    if (node->op() != ir::Op::fence) continue;
    graph.replace_uses(node->output(), node->input(0));
    graph.erase(node);
  }
}

}  // namespace sprat::partition
