// What each node of one graph must wait for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"
#include "partition/lists.h"

namespace sprat::partition {

/// For each symbol that a graph's nodes bind, by its id: which of its branches, loops and read_dims does so.
using Binders = std::unordered_map<int32_t, size_t>;

/// A branch, loop, read_dims or random_key.
inline bool is_control(ir::Op op) { return ir::belongs_to_runtime(op) && op != ir::Op::dims; }

/// The vertices are the nodes in the graph's order, but for `dims`, which can run as soon as their symbols
/// are bound. A node waits for its operands and its symbols, and control nodes for each other.
class Flow {
 public:
  struct SizeList {
    const ir::Node* node = nullptr;
    /// The vertex that binds the last of its symbols, or kNone.
    size_t binder = kNone;
  };

  Flow(const ir::Graph& graph, const Binders& binders);

  const ir::Graph& graph() const { return graph_; }
  const Dag& dag() const { return dag_; }
  size_t size() const { return nodes_.size(); }
  const ir::Node& node(size_t vertex) const { return *nodes_[vertex]; }
  /// kNone for inputs, constants and the results of `dims`.
  size_t producer(const ir::Value& value) const { return producers_[value.id()]; }
  std::span<const SizeList> size_lists() const { return size_lists_; }

 private:
  const ir::Graph& graph_;
  std::vector<const ir::Node*> nodes_;
  std::vector<size_t> producers_;
  std::vector<SizeList> size_lists_;
  Dag dag_;
};

}  // namespace sprat::partition
