// Lets an operator be written in terms of those of the default domain.
#pragma once

#include <initializer_list>
#include <variant>

#include "onnx/node_context.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {

struct StandardAttribute {
  std::string_view name;
  /// Without a value, it is the node's own attribute of that name, if it has one.
  std::variant<std::monostate, int64_t, float> value;
};

/// The first output of `op_type`, imported in the node's name. A null input is absent.
Term standard(NodeContext& node, std::string_view op_type, const std::vector<ir::Value*>& inputs,
              std::initializer_list<StandardAttribute> attributes = {});

/// Conv, with the node's own window attributes.
Term standard_conv(NodeContext& node, ir::Value* x, ir::Value* weight, ir::Value* bias);

/// Input `index`, which must have exactly this shape.
Term input_shaped(NodeContext& node, size_t index, std::string_view what, const ir::Shape& shape);
/// `x` plus input `index`, a vector along its last axis, if that is present.
Term with_bias(NodeContext& node, Term x, size_t index);

int64_t positive_integer(NodeContext& node, std::string_view name, std::optional<int64_t> fallback = {});

// For the forms of an operator that sprat lacks.
void refuse_input(const NodeContext& node, size_t index, std::string_view name);
void refuse_flag(NodeContext& node, std::string_view name);

}  // namespace sprat::onnx
