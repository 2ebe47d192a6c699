// The graph: SSA values, and nodes in an order in which they can run.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/attributes.h"
#include "ir/op.h"
#include "ir/origin.h"
#include "ir/requirement.h"
#include "ir/tensor.h"

namespace sprat::ir {

class Graph;
class Node;
class SymbolScope;

/// How deeply regions may nest; deeper throws `unsupported`.
inline constexpr int kMaxRegionDepth = 64;

/// One reading of a value: an operand of `node`, or an output of the graph if `node` is null.
struct Use {
  Node* node = nullptr;
  int64_t index = 0;
};

/// An input of the graph, a constant, or a node's result.
class Value {
 public:
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return type_.rank(); }

  /// Null for inputs and constants.
  Node* producer() const { return producer_; }
  /// Null unless it is a constant.
  const Tensor* constant() const { return constant_ ? &*constant_ : nullptr; }

  /// In no particular order.
  std::span<const Use> uses() const { return uses_; }
  /// The node that makes the only use of it; null if there are more, or if it is an output of the graph.
  Node* only_user() const { return uses_.size() == 1 ? uses_[0].node : nullptr; }

  /// Unique in its graph, and below Graph::value_id_limit().
  int64_t id() const { return id_; }

  /// Its name in the user's model, if it has one.
  std::string name;

 private:
  friend class Graph;
  TensorType type_;
  Node* producer_ = nullptr;
  std::optional<Tensor> constant_;
  std::vector<Use> uses_;
  int64_t id_ = 0;
  bool dead_ = false;
};

class Node {
 public:
  Op op() const { return op_; }
  const Attributes& attributes() const { return attributes_; }
  template <class Attrs>
  const Attrs& attrs() const {
    return std::get<Attrs>(attributes_);
  }

  std::span<Value* const> inputs() const { return inputs_; }
  Value* input(size_t index) const { return inputs_.at(index); }
  std::span<Value* const> outputs() const { return outputs_; }
  Value* output(size_t index = 0) const { return outputs_.at(index); }

  /// A region is a graph of its own. It shares only symbols with the graph around it: every value that it
  /// reads from there is an operand of this node, so no rewrite can overlook one.
  std::vector<Graph>& regions() { return regions_; }
  const std::vector<Graph>& regions() const { return regions_; }

  /// True once Graph::erase has taken it out. The object lives until Graph::remove_unused.
  bool erased() const { return erased_; }

  Origin origin;

 private:
  friend class Graph;
  Op op_ = Op::abs;
  Attributes attributes_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
  std::vector<Graph> regions_;
  bool erased_ = false;
  std::vector<size_t> use_slots_;  // Where each operand's list of uses holds this one.
  uint32_t place_ = 0;             // In Graph::links_.
};

struct NodeSpec {
  Op op = Op::abs;
  std::vector<Value*> inputs;
  Attributes attributes;
  Origin origin;
  std::vector<Graph> regions;
};

/// Owns its nodes and values, whose addresses are stable, also when the graph is moved. Each edit takes
/// time in proportion to what it touches, never to the size of the graph.
class Graph {
 public:
  Graph();
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();
  /// Shares the constants' elements.
  Graph clone() const;

  std::span<Value* const> inputs() const { return inputs_; }
  std::span<Value* const> outputs() const { return outputs_; }
  /// A snapshot, in running order. A loop over it may edit the graph, if it skips erased nodes.
  std::vector<Node*> nodes() const;
  const std::vector<Requirement>& requirements() const { return requirements_; }
  bool may_have_regions() const { return region_depth_ > 0; }
  int64_t value_id_limit() const { return next_value_id_; }

  Value* add_input(TensorType type, std::string name = {});
  Value* add_constant(Tensor tensor, std::string name = {});
  /// Any value may be an output, and more than once.
  void add_output(Value* value);

  /// Adds a node in front of `before`, or at the end if that is null, and infers its results' types.
  /// Operands that cannot fit throw invalid_model, naming the origin; what only a run can tell becomes a
  /// requirement.
  Node* add_node(NodeSpec spec, Node* before = nullptr);

  /// Drops it if it is proved or already there, and throws invalid_model if it can never hold.
  void require(Requirement requirement);

  void set_input(Node* node, int64_t index, Value* value);
  /// Redirects every use of `from`, outputs included. `to` has the same element type and rank, and the
  /// same sizes in any run that meets the requirements. It takes `from`'s name if it has none.
  void replace_uses(Value* from, Value* to);

  /// Takes out a node whose results are unused, and in turn the nodes that only it used. A constant that
  /// loses its last use this way lets go of its elements at once, so folding never holds two copies of the
  /// weights; such a Value is dead. Nodes that bind symbols are left to remove_unused.
  void erase(Node* node);
  /// Takes out and frees all that no output or requirement depends on, in the regions too.
  void remove_unused();

 private:
  Value* add_value(TensorType type, std::string name);
  Node* insert_node(NodeSpec spec, Node* before);
  void keep(Requirement requirement);
  Value*& operand_of(Use use);
  size_t& slot_of(Use use);
  void link(Use use, Value* value);
  Value* unlink(Use use);
  void take_out(Node* node, std::vector<Value*>& now_unused);
  void remove_unused(SymbolScope& scope, SymbolScope& needed);
  void free_erased_nodes();

  /// The running order is a ring through this array, whose first entry holds no node. It lies apart from the
  /// nodes, so that walking a large graph does not wait for memory at each one.
  struct Link {
    std::unique_ptr<Node> node;
    uint32_t before = 0;
    uint32_t after = 0;
  };
  std::vector<Link> links_;
  std::vector<std::unique_ptr<Value>> values_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
  std::vector<size_t> output_slots_;
  std::vector<Requirement> requirements_;
  std::unordered_multimap<size_t, size_t> requirements_by_hash_;
  int64_t next_value_id_ = 0;
  int region_depth_ = 0;
};

}  // namespace sprat::ir
