#include "onnx/export/draft.h"

#include <algorithm>
#include <unordered_set>

#include "onnx/export/unique_names.h"

namespace sprat::onnx {
namespace {

std::vector<GraphDraft*> subgraphs_of(const NodeDraft& node) {
  std::vector<GraphDraft*> graphs;
  for (const AttributeDraft& attribute : node.attributes) {
    const auto* graph = std::get_if<std::shared_ptr<GraphDraft>>(&attribute.value);
    if (graph) graphs.push_back(graph->get());
  }
  return graphs;
}

void keep_read_nodes(GraphDraft& graph, std::unordered_set<std::string>& read) {
  for (const ValueDraft& output : graph.outputs) read.insert(output.name);
  const auto is_read = [&](const ValueDraft& value) { return read.contains(value.name); };
  std::vector<NodeDraft> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_read)) continue;
    read.insert(node->inputs.begin(), node->inputs.end());
    for (GraphDraft* subgraph : subgraphs_of(*node)) keep_read_nodes(*subgraph, read);
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

void collect_drafted_nodes(GraphDraft& graph, std::vector<NodeDraft*>& nodes) {
  for (NodeDraft& node : graph.nodes) {
    for (GraphDraft* subgraph : subgraphs_of(node)) collect_drafted_nodes(*subgraph, nodes);
    nodes.push_back(&node);
  }
}

}  // namespace

void remove_unread(ModelDraft& model) {
  std::unordered_set<std::string> read;
  keep_read_nodes(model.graph, read);
  std::erase_if(model.initializers, [&](const InitializerDraft& each) { return !read.contains(each.name); });
}

void name_nodes(ModelDraft& model) {
  std::vector<NodeDraft*> nodes;
  collect_drafted_nodes(model.graph, nodes);
  UniqueNames names;
  // Of the nodes that share a source, the last gives its result.
  for (const bool needs_same_type : {true, false}) {
    for (auto last = nodes.rbegin(); last != nodes.rend(); ++last) {
      NodeDraft& node = **last;
      if (!node.name.empty() || (needs_same_type && node.op_type != node.source.op_type)) continue;
      if (names.claim(node.source.name)) node.name = node.source.name;
    }
  }
  for (NodeDraft* node : nodes) {
    if (node->name.empty()) node->name = names.make_up(cat(node->source.name, "/", node->op_type));
  }
}

int64_t node_count(const GraphDraft& graph) {
  int64_t count = std::ssize(graph.nodes);
  for (const NodeDraft& node : graph.nodes) {
    for (const GraphDraft* subgraph : subgraphs_of(node)) count += node_count(*subgraph);
  }
  return count;
}

}  // namespace sprat::onnx
