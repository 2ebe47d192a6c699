#include "passes/highest_rank.h"

#include <algorithm>
#include <span>

namespace sprat::passes {

using namespace ir;

int64_t highest_rank(const Graph& graph) {
  int64_t highest = 0;
  const auto include = [&](std::span<Value* const> values) {
    for (const Value* value : values) highest = std::max(highest, value->rank());
  };
  include(graph.inputs());
  include(graph.outputs());
  for (const Node* node : graph.nodes()) {
    include(node->inputs());
    include(node->outputs());
    for (const Graph& region : node->regions()) highest = std::max(highest, highest_rank(region));
  }
  return highest;
}

}  // namespace sprat::passes
