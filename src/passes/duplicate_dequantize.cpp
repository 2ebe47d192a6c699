#include "passes/duplicate_dequantize.h"

#include <unordered_map>

#include "passes/match.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

bool duplicate_dequantize(Graph& graph) {
  // The last reader of each original, and what it was given. The graph's outputs keep the originals.
  struct Handout {
    const Node* reader = nullptr;
    Value* value = nullptr;
  };
  std::unordered_map<const Value*, Handout> latest;
  for (Value* output : graph.outputs()) latest.emplace(output, Handout{nullptr, output});

  return edit_nodes(graph, [&](Node* node) {
    bool changed = false;
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      Value* original = node->input(index);
      const Node* source = made_by(original, Op::dequantize);
      if (source == nullptr || !source->input(1)->constant() || !source->input(2)->constant()) continue;
      Handout& handout = latest.emplace(original, Handout{node, original}).first->second;
      if (handout.reader != node) {
        Builder builder(graph, node, source->origin);
        handout = {node, builder.add(Op::dequantize, {source->inputs().begin(), source->inputs().end()})};
      }
      if (handout.value == original) continue;
      graph.set_input(node, static_cast<int64_t>(index), handout.value);
      changed = true;
    }
    return changed;
  });
}

}  // namespace sprat::passes
