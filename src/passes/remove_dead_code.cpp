#include "passes/remove_dead_code.h"

namespace sprat::passes {

bool remove_dead_code(ir::Graph& graph) {
  const size_t before = graph.nodes().size();
  graph.remove_unused();
  return graph.nodes().size() != before;
}

}  // namespace sprat::passes
