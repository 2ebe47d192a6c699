// Walks the nodes of one ONNX graph, subgraph or function body, and gives its names their values.
#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "onnx/file/tensor_loader.h"
#include "onnx/functions.h"
#include "onnx/operand.h"
#include "onnx/region.h"

namespace sprat::onnx {

/// An attribute under the name by which a node or a function knows it.
struct NamedAttribute {
  std::string_view name;
  const AttributeProto* value;
};
using NamedAttributes = std::vector<NamedAttribute>;

/// What the scopes of one import share.
struct ModelContext {
  ModelContext(const Source& source, const ModelProto& model, Original* original)
      : tensors(source), functions(model), original(original) {}

  /// Counts work that the file's size does not bound, such as inlining and unrolling, against a limit.
  void spend(int64_t nodes);

  TensorLoader tensors;
  FunctionTable functions;
  /// Null unless the import is for an export.
  Original* original;
  Ledger ledger;
  int64_t spent = 0;
  /// Gets each result of the main graph's nodes, and gives what later nodes read under its name.
  std::function<ir::Value*(std::string_view name, ir::Value*)> tap;
  /// Whether an input of the main graph is state. May be empty.
  std::function<bool(std::string_view name)> is_state;
};

class Scope {
 public:
  /// That of the main graph.
  Scope(ModelContext& model, Region& region, int64_t opset) : model_(model), region_(region), opset_(opset) {}
  /// An empty scope for a subgraph of this one's graph, which builds into `region`.
  Scope nested(Region& region) const;

  ModelContext& model() const { return model_; }
  Region& region() const { return region_; }
  int64_t opset() const { return opset_; }
  /// The nodes whose function this is in, so that a pin or a group can name a call.
  const ir::Origin& callers() const { return callers_; }

  void bind(std::string_view name, Operand operand) { operands_[name] = std::move(operand); }
  const Operand& find(std::string_view name) const;

  /// A constant of any element type.
  Operand add_constant(const TensorProto& proto) const;

  /// Gives the graph's outputs. `inputs` go to its first inputs; bind what it captures beforehand.
  std::vector<Operand> import_graph(const GraphProto& graph, const std::vector<Operand>& inputs);

 private:
  void add_initializer(const TensorProto& initializer);
  void import_node(const NodeProto& node);
  std::vector<Operand> import_operator(const NodeProto& node, std::vector<Operand> inputs) const;
  std::vector<Operand> call(const FunctionProto& function, const NodeProto& caller,
                            std::vector<Operand> inputs) const;
  NamedAttributes resolve_attributes(const NodeProto& node) const;

  ModelContext& model_;
  Region& region_;
  int64_t opset_;
  int depth_ = 0;
  /// Those of the call, inside a function.
  const NamedAttributes* call_attributes_ = nullptr;
  ir::Origin callers_;
  std::unordered_map<std::string_view, Operand> operands_;
};

}  // namespace sprat::onnx
