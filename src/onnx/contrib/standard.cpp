#include "onnx/contrib/standard.h"

#include <algorithm>

#include "onnx/operators/table.h"

namespace sprat::onnx {

Term standard(NodeContext& node, std::string_view op_type, const std::vector<ir::Value*>& inputs,
              std::initializer_list<StandardAttribute> attributes) {
  NodeProto proto{.name = name_of(node.proto()), .op_type = node.proto().op_type, .outputs = {"result"}};
  for (const ir::Value* input : inputs) proto.inputs.push_back(input ? std::string_view(input->name) : "");
  proto.attributes.reserve(attributes.size());
  NamedAttributes named;
  for (const auto& [name, value] : attributes) {
    if (std::holds_alternative<std::monostate>(value)) {
      const auto own = std::ranges::find(node.attributes(), name, &NamedAttribute::name);
      if (own != node.attributes().end()) named.push_back(*own);
      node.ignore(name);
      continue;
    }
    AttributeProto& made = proto.attributes.emplace_back();
    made.type = std::holds_alternative<float>(value) ? AttributeType::real : AttributeType::integer;
    if (made.type == AttributeType::real) made.real = std::get<float>(value);
    if (made.type == AttributeType::integer) made.integer = std::get<int64_t>(value);
    named.push_back({name, &made});
  }
  const Operator* entry = find_operator(op_type);
  ensure(entry != nullptr, "an operator is written in terms of one that does not exist");
  NodeContext inner(node.scope(), proto, {inputs.begin(), inputs.end()}, std::move(named));
  return {node, as_tensor(inner.import(*entry).at(0), "the result")};
}

Term standard_conv(NodeContext& node, ir::Value* x, ir::Value* weight, ir::Value* bias) {
  return standard(node, "Conv", {x, weight, bias},
                  {{"auto_pad"}, {"dilations"}, {"group"}, {"kernel_shape"}, {"pads"}, {"strides"}});
}

Term input_shaped(NodeContext& node, size_t index, std::string_view what, const ir::Shape& shape) {
  ir::Value* value = node.input_of_rank(index, std::ssize(shape), std::ssize(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    node.require(ir::Relation::equal, value->shape()[axis], shape[axis],
                 cat(what, " has size {} on axis ", axis, ", but needs {}"));
  }
  return {node, node.reshape(value, shape)};
}

Term with_bias(NodeContext& node, Term x, size_t index) {
  if (!node.optional_input(index)) return x;
  if (x->rank() == 0) fail(ErrorCode::invalid_model, "it has a bias, but its data has no axis");
  return x + input_shaped(node, index, "the bias", {x->shape().back()}).cast(x->dtype());
}

int64_t positive_integer(NodeContext& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = node.integer(name, fallback);
  if (value < 1 || value > INT32_MAX)
    fail(ErrorCode::invalid_model, name, " is ", value, ", but must be from 1 to ", INT32_MAX);
  return value;
}

void refuse_input(const NodeContext& node, size_t index, std::string_view name) {
  if (node.operand(index) == Operand()) return;
  fail(ErrorCode::unsupported, "its input ", name, " is not supported; export the model without it");
}

void refuse_flag(NodeContext& node, std::string_view name) {
  if (node.integer(name, 0) != 0)
    fail(ErrorCode::unsupported, name, " is not supported; export the model without it");
}

}  // namespace sprat::onnx
