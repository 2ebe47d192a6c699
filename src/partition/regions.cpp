#include "partition/regions.h"

namespace sprat::partition {

void hand_down_wishes(ir::Graph& graph, const Wishes& wishes) {
  if (!graph.may_have_regions()) return;
  for (ir::Node* node : graph.nodes()) {
    const ir::Origin placed = node->regions().empty() ? ir::Origin() : wishes.placed_among(node->origin);
    for (ir::Graph& region : node->regions()) {
      if (!placed.empty()) {
        for (ir::Node* inner : region.nodes()) inner->origin = inner->origin.merged(placed);
      }
      hand_down_wishes(region, wishes);
    }
  }
}

}  // namespace sprat::partition
