#include "onnx/node_context.h"

#include <algorithm>

namespace sprat::onnx {
namespace {

std::string_view describe(AttributeType type) {
  switch (type) {
    case AttributeType::real: return "a float";
    case AttributeType::integer: return "an integer";
    case AttributeType::text: return "a string";
    case AttributeType::tensor: return "a tensor";
    case AttributeType::graph: return "a graph";
    case AttributeType::reals: return "a list of floats";
    case AttributeType::integers: return "a list of integers";
    case AttributeType::texts: return "a list of strings";
    case AttributeType::other: break;
  }
  return "of another type";
}

}  // namespace

NodeContext::NodeContext(const Scope& scope, const NodeProto& node, std::vector<Operand> inputs,
                         NamedAttributes attributes)
    : FoldingBuilder(scope.region(), origin_of(node).merged(scope.callers())),
      scope_(scope),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()),
      attributes_(std::move(attributes)),
      taken_(attributes_.size()) {}

std::vector<Operand> NodeContext::import(const Operator& entry) {
  if (inputs_.size() > entry.most_inputs) {
    fail(ErrorCode::invalid_model, "it has ", inputs_.size(), " inputs, but takes at most ",
         entry.most_inputs);
  }
  if (ir::Value* first = entry.import(*this)) set_output(0, first);
  for (size_t i = 0; i < attributes_.size(); ++i) {
    // By ONNX's convention, such names are the notes of some tool.
    if (taken_[i] || attributes_[i].name.starts_with("__")) continue;
    fail(ErrorCode::unsupported, "its attribute ", in_quotes(attributes_[i].name), " is not supported");
  }
  return std::move(outputs_);
}

ir::Value* NodeContext::input(size_t index) const {
  return as_tensor(operand(index), cat("input number ", index + 1));
}

ir::Value* NodeContext::input_of_rank(size_t index, int64_t lowest, int64_t highest) const {
  ir::Value* value = input(index);
  if (value->rank() < lowest || value->rank() > highest) {
    const std::string rest = highest == lowest         ? ""
                             : highest == ir::kMaxRank ? " or more"
                                                       : cat(" to ", highest);
    fail(ErrorCode::invalid_model, "its input ", in_quotes(node_.inputs[index]), " is ", value->type(),
         ", but must have rank ", lowest, rest);
  }
  return value;
}

ir::Value* NodeContext::optional_input(size_t index) const {
  return operand(index) == Operand() ? nullptr : input(index);
}

std::vector<ir::Value*> NodeContext::inputs() const {
  std::vector<ir::Value*> values = {input(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) values.push_back(input(i));
  return values;
}

void NodeContext::set_output(size_t index, Operand operand) {
  if (index < outputs_.size()) outputs_[index] = std::move(operand);
}

bool NodeContext::has(std::string_view name) const {
  return std::ranges::find(attributes_, name, &NamedAttribute::name) != attributes_.end();
}

const AttributeProto* NodeContext::take(std::string_view name, AttributeType type, bool is_required) {
  const auto found = std::ranges::find(attributes_, name, &NamedAttribute::name);
  if (found == attributes_.end()) {
    if (is_required) fail(ErrorCode::invalid_model, "its attribute ", in_quotes(name), " is missing");
    return nullptr;
  }
  if (found->value->type != type) {
    fail(ErrorCode::invalid_model, "its attribute ", in_quotes(name), " must be ", describe(type),
         ", but is ", describe(found->value->type));
  }
  taken_[found - attributes_.begin()] = true;
  return found->value;
}

int64_t NodeContext::integer(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto* attribute = take(name, AttributeType::integer, !fallback);
  return attribute ? attribute->integer : *fallback;
}

bool NodeContext::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback);
  if (value != 0 && value != 1) fail(ErrorCode::invalid_model, name, " is ", value, ", but must be 0 or 1");
  return value == 1;
}

int64_t NodeContext::positive(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = integer(name, fallback);
  if (value < 1) fail(ErrorCode::invalid_model, name, " is ", value, ", but must be positive");
  return value;
}

float NodeContext::real(std::string_view name, std::optional<float> fallback) {
  const AttributeProto* attribute = take(name, AttributeType::real, !fallback);
  return attribute ? attribute->real : *fallback;
}

std::string_view NodeContext::text(std::string_view name) {
  return take(name, AttributeType::text, true)->text;
}

std::string_view NodeContext::choice(std::string_view name,
                                     std::initializer_list<std::string_view> supported) {
  const std::string_view chosen = has(name) ? text(name) : *supported.begin();
  if (std::ranges::find(supported, chosen) == supported.end()) {
    fail(ErrorCode::unsupported, name, " ", in_quotes(chosen),
         " is not supported; these are: ", join(supported, ", "));
  }
  return chosen;
}

std::optional<ir::Ints> NodeContext::integers(std::string_view name) {
  const AttributeProto* attribute = take(name, AttributeType::integers, false);
  return attribute ? std::optional(attribute->integers) : std::nullopt;
}

std::optional<std::vector<float>> NodeContext::reals(std::string_view name) {
  const AttributeProto* attribute = take(name, AttributeType::reals, false);
  return attribute ? std::optional(attribute->reals) : std::nullopt;
}

std::vector<std::string_view> NodeContext::texts(std::string_view name) {
  const AttributeProto* attribute = take(name, AttributeType::texts, false);
  return attribute ? attribute->texts : std::vector<std::string_view>();
}

std::optional<ir::Tensor> NodeContext::tensor(std::string_view name) {
  const AttributeProto* attribute = take(name, AttributeType::tensor, false);
  return attribute ? std::optional(scope_.model().tensors.load(*attribute->tensor)) : std::nullopt;
}

std::optional<Operand> NodeContext::constant_operand(std::string_view name) {
  const AttributeProto* attribute = take(name, AttributeType::tensor, false);
  return attribute ? std::optional(scope_.add_constant(*attribute->tensor)) : std::nullopt;
}

const GraphProto& NodeContext::subgraph(std::string_view name) {
  return *take(name, AttributeType::graph, true)->graph;
}

void NodeContext::ignore(std::string_view name) {
  for (size_t i = 0; i < attributes_.size(); ++i) {
    if (attributes_[i].name == name) taken_[i] = true;
  }
}

std::optional<ir::Ints> NodeContext::integers_or_input(std::string_view name, size_t index) {
  const ir::Value* value = optional_input(index);
  return value ? known_integers(value, in_quotes(name)) : integers(name);
}

std::optional<std::vector<ir::Dim>> NodeContext::dims_or_input(std::string_view name, size_t index) {
  if (ir::Value* value = optional_input(index)) return dims_of(value, in_quotes(name));
  const std::optional<ir::Ints> list = integers(name);
  return list ? std::optional(ir::to_shape(*list)) : std::nullopt;
}

std::vector<Operand> NodeContext::inline_subgraph(const GraphProto& graph,
                                                  const std::vector<Operand>& inputs) const {
  Scope inner = scope_.nested(region());
  for (const std::string_view name : graph.captures) inner.bind(name, scope_.find(name));
  return inner.import_graph(graph, inputs);
}

}  // namespace sprat::onnx
