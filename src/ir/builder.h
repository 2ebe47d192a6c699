// Adds nodes to a graph, at one place and on behalf of one origin.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace sprat::ir {

class Builder {
 public:
  /// Appends to the graph.
  Builder(Graph& graph, Origin origin) : graph_(&graph), origin_(std::move(origin)) {}
  /// Inserts in front of `node`, with its origin.
  Builder(Graph& graph, Node* node) : graph_(&graph), before_(node), origin_(node->origin) {}
  Builder(Graph& graph, Node* before, Origin origin)
      : graph_(&graph), before_(before), origin_(std::move(origin)) {}
  virtual ~Builder() = default;

  Graph& graph() const { return *graph_; }
  const Origin& origin() const { return origin_; }
  /// New nodes stand for `node` too: call it for each node that a rewrite swallows.
  void absorb(const Node* node) { origin_ = origin_.merged(node->origin); }

  /// A node of one result. Every method below goes through this one, so a subclass can fold as it builds.
  virtual Value* add(Op op, std::vector<Value*> inputs, Attributes attributes = {});

  Value* constant(Tensor tensor) { return graph_->add_constant(std::move(tensor)); }
  Value* scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }

  /// An elementwise node whose operands broadcast as in NumPy: those of lower rank get leading unit axes.
  Value* map(Op op, std::vector<Value*> inputs, Attributes attributes = {});

  // These give `x` itself where they would change nothing. Reshaping a constant gives a constant.
  Value* reshape(Value* x, Shape shape);
  Value* with_rank(Value* x, int64_t rank);  ///< Adds leading unit axes.
  Value* transpose(Value* x, Ints perm);
  Value* broadcast(Value* x, Shape shape);  ///< Adds leading unit axes first, if it must.
  Value* cast(Value* x, DType to);
  Value* slice(Value* x, int64_t axis, const Dim& start, const Dim& size, int64_t step = 1);
  Value* reduce(Value* x, ReduceKind kind, Ints axes);

  void require(Relation relation, Dim left, Dim right, std::string complaint);

 private:
  Graph* graph_;
  Node* before_ = nullptr;
  Origin origin_;
};

}  // namespace sprat::ir
