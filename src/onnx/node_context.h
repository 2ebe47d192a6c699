// One ONNX node, as the function that imports it sees it.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx/folding_builder.h"
#include "onnx/scope.h"

namespace sprat::onnx {

class NodeContext;

struct Operator {
  static constexpr size_t kAnyNumber = SIZE_MAX;

  /// With its domain in front, unless that is the default one.
  std::string_view name;
  size_t most_inputs;
  /// Gives the first output, or null if it has set that itself.
  ir::Value* (*import)(NodeContext&);
};

/// An attribute that the operator's function never asks for is refused, so none is ignored by mistake.
class NodeContext : public FoldingBuilder {
 public:
  NodeContext(const Scope& scope, const NodeProto& node, std::vector<Operand> inputs,
              NamedAttributes attributes);

  /// Gives the outputs.
  std::vector<Operand> import(const Operator& entry);

  const NodeProto& proto() const { return node_; }
  const Scope& scope() const { return scope_; }
  int64_t opset() const { return scope_.opset(); }

  size_t input_count() const { return inputs_.size(); }
  /// A null Value if it is absent.
  Operand operand(size_t index) const { return index < inputs_.size() ? inputs_[index] : Operand(); }
  ir::Value* input(size_t index) const;
  ir::Value* input_of_rank(size_t index, int64_t lowest, int64_t highest = ir::kMaxRank) const;
  /// Null if it is absent.
  ir::Value* optional_input(size_t index) const;
  /// One or more.
  std::vector<ir::Value*> inputs() const;

  size_t output_count() const { return outputs_.size(); }
  bool wants_output(size_t index) const { return index < outputs_.size() && !node_.outputs[index].empty(); }
  void set_output(size_t index, Operand operand);

  // Attributes. Without a fallback, one is required.
  const NamedAttributes& attributes() const { return attributes_; }
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  /// An integer that must be 1 or more.
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {});
  /// An integer that must be 0 or 1, since engines disagree on what any other means.
  bool flag(std::string_view name, bool fallback = false);
  float real(std::string_view name, std::optional<float> fallback = {});
  std::string_view text(std::string_view name);
  /// One of `supported`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> supported);
  std::optional<ir::Ints> integers(std::string_view name);
  std::optional<std::vector<float>> reals(std::string_view name);
  /// Empty if it is absent.
  std::vector<std::string_view> texts(std::string_view name);
  std::optional<ir::Tensor> tensor(std::string_view name);
  /// The same as a constant, which may also be Coded.
  std::optional<Operand> constant_operand(std::string_view name);
  const GraphProto& subgraph(std::string_view name);
  /// For one that cannot change a result of inference.
  void ignore(std::string_view name);

  /// A list that was an attribute in older opsets and is an input in newer ones.
  std::optional<ir::Ints> integers_or_input(std::string_view name, size_t index);
  std::optional<std::vector<ir::Dim>> dims_or_input(std::string_view name, size_t index);

  /// Imports a subgraph in this node's place, and gives its outputs.
  std::vector<Operand> inline_subgraph(const GraphProto& graph, const std::vector<Operand>& inputs) const;

 private:
  const AttributeProto* take(std::string_view name, AttributeType type, bool is_required);

  const Scope& scope_;
  const NodeProto& node_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  NamedAttributes attributes_;
  std::vector<bool> taken_;
};

}  // namespace sprat::onnx
