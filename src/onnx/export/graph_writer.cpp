#include "onnx/export/graph_writer.h"

#include "onnx/export/operators.h"
#include "onnx/file/proto.h"

namespace sprat::onnx {
namespace {

// Takes in scalars and lists of axes, which recur often. Weights are told apart by address, unread.
constexpr size_t kLargestComparedConstant = 256;

}  // namespace

GraphWriter::GraphWriter(ModelWriter& model, GraphDraft& draft, const GraphWriter* outer)
    : model_(model), draft_(draft), sizes_(*this, outer ? &outer->sizes_ : nullptr) {}

void GraphWriter::add_input(const ir::Value* value, ValueDraft input) {
  bind(value, input.name);
  sizes_.offer_shape(input.name, value->shape());
  draft_.inputs.push_back(std::move(input));
}

void GraphWriter::write(const ir::Graph& graph, std::vector<ValueDraft> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) output_names_.try_emplace(graph.outputs()[i], outputs[i].name);
  for (const ir::Node* node : graph.nodes()) {
    // One of ONNX's nodes may give the results of several of ours.
    if (!node->outputs().empty() && is_bound(node->output())) continue;
    node_ = node;
    source_ = node->origin.empty() ? ir::SourceNode{} : node->origin.sources().front();
    write_node(*this, *node);
  }

  std::unordered_set<std::string> given;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = name_of(graph.outputs()[i]);
    if (!given.insert(outputs[i].name).second || name == outputs[i].name) continue;
    source_ = {.name = outputs[i].name};
    add_node("Identity", {name}, {outputs[i]}, {});
  }
  draft_.outputs = std::move(outputs);
}

std::string GraphWriter::name_of(const ir::Value* value) {
  return value->constant() ? constant(*value->constant(), value->name) : names_.at(value);
}

std::string GraphWriter::name_of(const ir::Value* value, const ir::Shape& shape) {
  const ir::Node* producer = value->producer();
  if (value->shape() != shape && producer && producer->op() == ir::Op::reshape) value = producer->input(0);
  if (value->shape() == shape) return name_of(value);
  if (value->constant() && ir::is_static(shape)) {
    return constant(value->constant()->reshaped(ir::to_ints(shape)), value->name);
  }
  ValueDraft result = make_up(cat(source_.name, "/Reshape_output"), {value->dtype(), shape});
  write_reshape(*this, name_of(value), value->shape(), result);
  return std::move(result.name);
}

GraphWriter::Inputs GraphWriter::names_of(std::span<ir::Value* const> values) {
  Inputs names;
  for (const ir::Value* value : values) names.push_back(name_of(value));
  return names;
}

std::string GraphWriter::constant(const ir::Tensor& tensor, const std::string& name, const ir::Ints& perm) {
  std::vector<InitializerDraft>& all = model_.draft.initializers;
  const std::span<const std::byte> bytes = tensor.bytes();
  size_t place = all.size();
  if (bytes.size() <= kLargestComparedConstant) {
    const std::tuple key(tensor.dtype(), tensor.shape(), perm, std::string(as_text(bytes)));
    place = model_.small_constants.try_emplace(key, place).first->second;
  } else {
    const std::tuple key(tensor.dtype(), perm.empty() ? ir::Ints{tensor.size()} : tensor.shape(), perm,
                         bytes.data());
    place = model_.weights.try_emplace(key, place).first->second;
  }

  if (place == all.size()) {
    const auto source = model_.original.initializers.find(bytes.data());
    const bool is_initializer = perm.empty() && source != model_.original.initializers.end();
    const std::string& wanted = is_initializer ? source->second.name : name;
    UniqueNames& names = model_.value_names;
    all.push_back(
        {names.claim(wanted) ? wanted : names.make_up(wanted.empty() ? "constant" : wanted), tensor, perm});
  }
  std::string stored = all[place].name;
  if (all[place].tensor.shape() == tensor.shape()) return stored;
  return add_step("Reshape", {std::move(stored), integers(tensor.shape())}, tensor.type());
}

std::string GraphWriter::add_step(std::string op_type, Inputs inputs, ir::TensorType type,
                                  AttributeDrafts attributes) {
  ValueDraft result = make_up(cat(source_.name, "/", op_type, "_output"), std::move(type));
  add_node(std::move(op_type), std::move(inputs), {result}, std::move(attributes));
  return std::move(result.name);
}

void GraphWriter::add_result(std::string op_type, Inputs inputs, AttributeDrafts attributes) {
  std::vector<ValueDraft> outputs;
  for (const ir::Value* result : node_->outputs()) outputs.push_back(define(result));
  add_node(std::move(op_type), std::move(inputs), std::move(outputs), std::move(attributes));
}

void GraphWriter::add_node(std::string op_type, Inputs inputs, std::vector<ValueDraft> outputs,
                           AttributeDrafts attributes) {
  while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
  draft_.nodes.push_back({.op_type = std::move(op_type),
                          .inputs = std::move(inputs),
                          .outputs = std::move(outputs),
                          .attributes = std::move(attributes),
                          .source = source_});
}

ValueDraft GraphWriter::define(const ir::Value* value) {
  const auto output = output_names_.find(value);
  std::string name = output != output_names_.end() ? output->second
                     : model_.value_names.claim(value->name)
                         ? value->name
                         : model_.value_names.make_up(source_.name + "_output");
  bind(value, name);
  return describe(std::move(name), value->type());
}

ValueDraft GraphWriter::make_up(const std::string& stem, ir::TensorType type) {
  return describe(model_.value_names.make_up(stem), std::move(type));
}

ValueDraft GraphWriter::describe(std::string name, ir::TensorType type) const {
  ValueDraft value{.name = std::move(name), .type = std::move(type)};
  for (const ir::Dim& size : value.type.shape) {
    const std::optional<ir::Symbol> symbol = size.as_symbol();
    const auto found = symbol ? model_.axis_names.find(symbol->id) : model_.axis_names.end();
    value.axis_names.push_back(found == model_.axis_names.end() ? "" : found->second);
  }
  return value;
}

}  // namespace sprat::onnx
