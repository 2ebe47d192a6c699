#include "onnx/file/node_order.h"

#include <unordered_map>

#include "base/error.h"

namespace sprat::onnx {
namespace {

constexpr size_t kNoNode = SIZE_MAX;

// For each node, the nodes whose outputs it or its subgraphs read.
std::vector<std::vector<size_t>> find_dependencies(GraphProto& graph) {
  std::unordered_map<std::string_view, size_t> producers;
  producers.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  const auto define = [&](std::string_view name, size_t node) {
    if (!name.empty() && !producers.emplace(name, node).second) {
      fail(ErrorCode::invalid_model, "the value ", in_quotes(name),
           " is defined more than once; give each value its own name");
    }
  };
  for (const ValueInfoProto& input : graph.inputs) define(input.name, kNoNode);
  for (const TensorProto& initializer : graph.initializers) producers.emplace(initializer.name, kNoNode);
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string_view name : graph.nodes[node].outputs) define(name, node);
  }

  const auto producer_of = [&](std::string_view name) {
    const auto [found, is_new] = producers.try_emplace(name, kNoNode);
    if (is_new && !name.empty()) graph.captures.push_back(name);
    return found->second;
  };
  std::vector<std::vector<size_t>> dependencies(graph.nodes.size());
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const auto reads = [&](const Names& names) {
      for (const std::string_view name : names) {
        if (const size_t producer = producer_of(name); producer != kNoNode) {
          dependencies[node].push_back(producer);
        }
      }
    };
    reads(graph.nodes[node].inputs);
    for (const AttributeProto& attribute : graph.nodes[node].attributes) {
      if (!attribute.graph) continue;
      sort_nodes(*attribute.graph);
      reads(attribute.graph->captures);
    }
  }
  for (const ValueInfoProto& output : graph.outputs) producer_of(output.name);
  return dependencies;
}

}  // namespace

void sort_nodes(GraphProto& graph) {
  enum class State : uint8_t { unseen, waiting, placed };
  std::vector<std::vector<size_t>> dependencies = find_dependencies(graph);
  std::vector<State> states(graph.nodes.size(), State::unseen);
  std::vector<NodeProto> sorted;
  sorted.reserve(graph.nodes.size());
  std::vector<size_t> path;

  const auto visit = [&](size_t node) {
    if (states[node] == State::waiting) {
      fail(ErrorCode::invalid_model, origin_of(graph.nodes[node]),
           ": it depends on its own output, so the graph has a cycle");
    }
    if (states[node] == State::placed) return;
    states[node] = State::waiting;
    path.push_back(node);
  };
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (visit(root); !path.empty();) {
      const size_t node = path.back();
      if (dependencies[node].empty()) {
        states[node] = State::placed;
        sorted.push_back(std::move(graph.nodes[node]));
        path.pop_back();
      } else {
        visit(dependencies[node].back());
        dependencies[node].pop_back();
      }
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace sprat::onnx
