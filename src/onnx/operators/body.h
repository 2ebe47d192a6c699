// The region of a branch or a loop, under construction.
#pragma once

#include <unordered_map>
#include <vector>

#include "onnx/node_context.h"

namespace sprat::onnx {

class Body {
 public:
  /// The node outlives it.
  explicit Body(const NodeContext& node);
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;

  FoldingBuilder& builder() { return builder_; }

  /// An input that changes with the iteration. Add these before anything is captured.
  ir::Value* add_varying_input(ir::TensorType type);
  /// What stands inside for a value of the graph around: an input, unless it is a constant or sizes.
  ir::Value* capture(ir::Value* outer);
  /// The same for all that the subgraph reads from around it.
  void capture_for(const GraphProto& graph);
  /// The outer values behind the inputs that capturing has added, in order.
  const std::vector<ir::Value*>& arguments() const { return arguments_; }

  std::vector<Operand> import(const GraphProto& graph, const std::vector<Operand>& inputs);

  /// Whether the size reads a symbol that is bound inside, and so means nothing outside.
  bool is_local(const ir::Dim& size) const;

  /// Ends the building.
  ir::Graph finish(const std::vector<ir::Value*>& outputs);

 private:
  const NodeContext& node_;
  int32_t first_symbol_;
  Region region_;
  Scope scope_;
  FoldingBuilder builder_;
  std::unordered_map<const ir::Value*, ir::Value*> captured_;
  std::vector<ir::Value*> arguments_;
};

}  // namespace sprat::onnx
