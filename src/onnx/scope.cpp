#include "onnx/scope.h"

#include <algorithm>

#include "base/signal.h"
#include "onnx/coded_moves.h"
#include "onnx/keeping.h"
#include "onnx/node_context.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

// Both are far above what exporters write. They stop a small file that would expand without end.
constexpr int kMaxDepth = 32;
constexpr int64_t kMaxExpandedNodes = 1'000'000;

// Null for a sequence or an empty optional.
ir::Value* tensor_or_codes(const Operand& operand) {
  if (const Coded* coded = std::get_if<Coded>(&operand)) return coded->codes;
  ir::Value* const* value = std::get_if<ir::Value*>(&operand);
  return value ? *value : nullptr;
}

// The graph holds only their codes, so the written file would have other types than the original.
void refuse_export_of_coded(const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    const Coding* coding = coding_of(operand);
    if (!coding) continue;
    fail(ErrorCode::unsupported, "it works on ", coding->name,
         ", which sprat runs but cannot write as ONNX; ", "use the model as it is");
  }
}

}  // namespace

void ModelContext::spend(int64_t nodes) {
  spent += nodes;
  if (spent > kMaxExpandedNodes) {
    fail(ErrorCode::unsupported, "the model's functions and loops expand past the limit of ",
         kMaxExpandedNodes, " nodes");
  }
}

Scope Scope::nested(Region& region) const {
  if (depth_ == kMaxDepth) {
    fail(ErrorCode::unsupported, "subgraphs and function calls nest deeper than the limit of ", kMaxDepth,
         ", or a function calls itself");
  }
  Scope scope(model_, region, opset_);
  scope.depth_ = depth_ + 1;
  scope.call_attributes_ = call_attributes_;
  scope.callers_ = callers_;
  return scope;
}

const Operand& Scope::find(std::string_view name) const {
  const auto found = operands_.find(name);
  if (found == operands_.end()) {
    fail(ErrorCode::invalid_model, "the value ", in_quotes(name),
         " is not an input, an initializer or any node's output");
  }
  return found->second;
}

std::vector<Operand> Scope::import_graph(const GraphProto& graph, const std::vector<Operand>& inputs) {
  if (inputs.size() > graph.inputs.size()) {
    fail(ErrorCode::invalid_model, "its body takes ", graph.inputs.size(), " inputs, but is given ",
         inputs.size());
  }
  if (depth_ > 0) model_.spend(1 + std::ssize(graph.nodes) + std::ssize(graph.initializers));
  operands_.reserve(operands_.size() + graph.nodes.size() + graph.initializers.size());
  for (const TensorProto& initializer : graph.initializers) add_initializer(initializer);
  for (size_t i = 0; i < inputs.size(); ++i) bind(graph.inputs[i].name, inputs[i]);

  for (const NodeProto& node : graph.nodes) {
    check_signal();
    try {
      import_node(node);
    } catch (const Error& error) {
      // The graph's own checks have named the node already.
      const std::string place = to_string(origin_of(node));
      if (std::string_view(error.what()).starts_with(place)) throw;
      throw error.within(place);
    }
  }
  std::vector<Operand> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(find(output.name));
  return outputs;
}

Operand Scope::add_constant(const TensorProto& proto) const {
  ir::Value* value = region_.graph.add_constant(model_.tensors.load_codes(proto));
  return with_coding(value, find_coding(proto.data_type));
}

void Scope::add_initializer(const TensorProto& initializer) {
  const Operand operand = add_constant(initializer);
  ir::Value* value = tensor_or_codes(operand);
  value->name = initializer.name;
  if (const ir::Tensor& tensor = *value->constant(); model_.original && tensor.size() > 0) {
    model_.original->initializers.emplace(tensor.bytes().data(), InitializerDraft{initializer.name, tensor});
  }
  const auto [entry, is_new] = operands_.try_emplace(initializer.name, operand);
  if (is_new) return;
  // Exporters repeat a name by mistake. That does no harm only if the two agree.
  const ir::Value* earlier = tensor_or_codes(entry->second);
  if (!earlier || !earlier->constant() || *earlier->constant() != *value->constant() ||
      coding_of(entry->second) != coding_of(operand)) {
    fail(ErrorCode::invalid_model, "two different initializers have the name ", in_quotes(initializer.name),
         "; export the model again");
  }
}

void Scope::import_node(const NodeProto& node) {
  std::vector<Operand> inputs;
  for (const std::string_view name : node.inputs) inputs.push_back(name.empty() ? Operand() : find(name));

  std::vector<Operand> outputs;
  if (const FunctionProto* function = model_.functions.find(node)) {
    outputs = call(*function, node, std::move(inputs));
  } else {
    outputs = import_operator(node, std::move(inputs));
  }

  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string_view name = node.outputs[i];
    if (name.empty()) continue;
    if (i >= outputs.size() || outputs[i] == Operand()) {
      fail(ErrorCode::unsupported, "its output number ", i + 1, ", ", in_quotes(name), ", is not supported");
    }
    ir::Value* const* value = std::get_if<ir::Value*>(&outputs[i]);
    if (ir::Value* made = tensor_or_codes(outputs[i]); made && made->name.empty()) made->name = name;
    if (value && depth_ == 0 && model_.tap) outputs[i] = model_.tap(name, *value);
    bind(name, std::move(outputs[i]));
  }
}

std::vector<Operand> Scope::import_operator(const NodeProto& node, std::vector<Operand> inputs) const {
  const Operator* entry = find_operator(operator_name(node));
  ensure(entry != nullptr, "an unsupported operator was not refused before the import");
  NamedAttributes attributes = resolve_attributes(node);
  if (model_.original) refuse_export_of_coded(inputs);
  std::optional<CodedMove> move;
  if (std::ranges::any_of(inputs, coding_of)) {
    move.emplace(FoldingBuilder(region_, origin_of(node).merged(callers_)), entry->name, attributes, inputs);
  }
  NodeContext context(*this, node, std::move(inputs), std::move(attributes));
  std::vector<Operand> outputs =
      model_.original ? import_or_keep(context, *entry, *model_.original) : context.import(*entry);
  if (move) move->restore(outputs);
  if (model_.original) refuse_export_of_coded(outputs);
  return outputs;
}

std::vector<Operand> Scope::call(const FunctionProto& function, const NodeProto& caller,
                                 std::vector<Operand> inputs) const {
  NamedAttributes attributes = resolve_attributes(caller);
  // References take the first match, so the call's own attributes win.
  for (const AttributeProto& fallback : function.defaults) attributes.push_back({fallback.name, &fallback});
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  Scope scope = nested(region_);
  scope.opset_ = function.opset.value_or(opset_);
  scope.call_attributes_ = &attributes;
  scope.callers_ = origin_of(caller).merged(callers_);
  return scope.import_graph(function.body, inputs);
}

NamedAttributes Scope::resolve_attributes(const NodeProto& node) const {
  NamedAttributes attributes;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes.push_back({attribute.name, &attribute});
      continue;
    }
    if (!call_attributes_) {
      fail(ErrorCode::invalid_model, "its attribute ", in_quotes(attribute.name),
           " refers to that of a function, outside any function");
    }
    const auto found = std::ranges::find(*call_attributes_, attribute.reference, &NamedAttribute::name);
    if (found != call_attributes_->end()) attributes.push_back({attribute.name, found->value});
  }
  return attributes;
}

}  // namespace sprat::onnx
