// Conversions between floats and quantised integers.
#include "onnx/file/tensor_loader.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

struct Quantization {
  Op op;
  Value* scale;
  /// Has the scale's shape, or one element.
  Value* zero_point;
};

bool is_one_number(const Value* value) {
  return value->rank() <= 1 && ir::element_count(value->shape()) == 1;
}

// An attribute that names an element type, where 0 stands for none.
std::optional<DType> stated_type(NodeContext& node, std::string_view name) {
  const int64_t number = node.integer(name, 0);
  return number == 0 ? std::nullopt : std::optional(dtype_from(number));
}

Value* zero_point_or_zero(NodeContext& node, DType type_if_absent) {
  Value* zero_point = node.optional_input(2);
  if (!zero_point) return node.scalar(type_if_absent, 0);
  const Value* scale = node.input(1);
  if (is_one_number(zero_point) && is_one_number(scale)) return zero_point;
  if (zero_point->rank() != scale->rank()) {
    fail(ErrorCode::invalid_model, "the zero point is ", zero_point->type(),
         ", but needs the shape of the scale, ", scale->type());
  }
  for (int64_t axis = 0; axis < scale->rank(); ++axis) {
    node.require(Relation::equal, zero_point->shape()[axis], scale->shape()[axis],
                 cat("the zero point has size {} on axis ", axis, ", but the scale has {}"));
  }
  return zero_point;
}

Value* convert_with_shape(NodeContext& node, Value* x, const Quantization& how, const Shape& parameters) {
  Value* zero_point = node.reshape(how.zero_point, is_one_number(how.zero_point) ? Shape{} : parameters);
  return node.add(how.op, {x, node.reshape(how.scale, parameters), zero_point});
}

Value* convert_by_axis(NodeContext& node, Value* x, const Quantization& how, int64_t axis) {
  if (how.scale->rank() != 1) {
    fail(ErrorCode::invalid_model, "the scale is ", how.scale->type(),
         ", but without a block_size it must be a number or a vector");
  }
  Shape parameters(x->rank(), 1);
  parameters[axis] = how.scale->shape()[0];
  node.require(Relation::broadcasts_to, parameters[axis], x->shape()[axis],
               cat("the scale has {} values, but axis ", axis, " has size {}"));
  return convert_with_shape(node, x, how, parameters);
}

// The axis is split in two, so that the parameters broadcast. A last, partial block is padded meanwhile.
Value* convert_by_block(NodeContext& node, Value* x, const Quantization& how, int64_t axis,
                        int64_t block_size) {
  Shape parameters = node.input_of_rank(1, x->rank(), x->rank())->shape();
  const Dim size = x->shape()[axis];
  for (int64_t i = 0; i < x->rank(); ++i) {
    const Dim needed = i == axis ? ir::ceil_div(size, block_size) : x->shape()[i];
    node.require(Relation::equal, parameters[i], needed,
                 cat("the scale has size {} on axis ", i, ", but needs {}"));
  }
  const Dim blocks = parameters[axis];
  if (blocks == 1) return convert_with_shape(node, x, how, parameters);

  // One block may be far longer than the data.
  const Dim block = blocks.is_constant() ? Dim(block_size) : ir::min(size, block_size);
  Shape padded = x->shape();
  padded[axis] = blocks * block;
  if (padded[axis] != size) {
    ir::PadAttrs amounts = {.before = Shape(x->rank(), 0), .after = Shape(x->rank(), 0)};
    amounts.after[axis] = padded[axis] - size;
    x = node.add(Op::pad, {x, node.scalar(x->dtype(), 0)}, std::move(amounts));
  }
  Shape split = padded;
  split[axis] = block;
  split.insert(split.begin() + axis, blocks);
  parameters.insert(parameters.begin() + axis + 1, 1);
  Value* converted = convert_with_shape(node, node.reshape(x, std::move(split)), how, parameters);
  return node.slice(node.reshape(converted, std::move(padded)), axis, 0, size);
}

Value* convert(NodeContext& node, Value* x, const Quantization& how) {
  const int64_t axis = node.integer("axis", 1);
  const int64_t block_size = node.integer("block_size", 0);
  if (block_size < 0)
    fail(ErrorCode::invalid_model, "its block_size is ", block_size, ", but must be positive");
  if (is_one_number(how.scale)) return convert_with_shape(node, x, how, {});
  // Files leave the default axis on a vector, such as a bias.
  const int64_t checked = x->rank() == 1 && axis == 1 ? 0 : checked_axis(axis, x->rank());
  return block_size == 0 ? convert_by_axis(node, x, how, checked)
                         : convert_by_block(node, x, how, checked, block_size);
}

Value* quantize_linear(NodeContext& node) {
  node.ignore("saturate");  // It concerns only the 8-bit floats, which are refused as types.
  const std::optional<DType> type = stated_type(node, "output_dtype");
  Value* zero_point = zero_point_or_zero(node, type.value_or(DType::u8));
  if (type && *type != zero_point->dtype()) {
    fail(ErrorCode::invalid_model, "its output_dtype is ", *type, ", but the zero point is ",
         zero_point->dtype());
  }
  DType precision = stated_type(node, "precision").value_or(node.input(1)->dtype());
  if (precision == DType::i32) precision = DType::f64;  // The quotient of integers is rounded too.
  return convert(node, node.cast(node.input(0), precision),
                 {Op::quantize, node.cast(node.input(1), precision), zero_point});
}

Value* dequantize_linear(NodeContext& node) {
  Value* x = node.input(0);
  const Term scale(node, node.input(1));
  const DType type = stated_type(node, "output_dtype").value_or(scale->dtype());
  if (!is_float(type)) fail(ErrorCode::invalid_model, "its result must be a float, not ", type);
  const Quantization how = {Op::dequantize, type == scale->dtype() ? scale : scale.widened(),
                            zero_point_or_zero(node, x->dtype())};
  return node.cast(convert(node, x, how), type);
}

Value* dynamic_quantize_linear(NodeContext& node) {
  Value* x = node.input(0);
  Value* scale = node.add(Op::dynamic_scale, {x});
  Value* zero_point = node.add(Op::dynamic_zero_point, {x});
  node.set_output(1, scale);
  node.set_output(2, zero_point);
  return node.add(Op::quantize, {x, scale, zero_point});
}

constexpr Operator kQuantizationOperators[] = {
    {"DequantizeLinear", 3, dequantize_linear},
    {"DynamicQuantizeLinear", 1, dynamic_quantize_linear},
    {"QuantizeLinear", 3, quantize_linear},
};

}  // namespace

Family quantization_operators() { return kQuantizationOperators; }

}  // namespace sprat::onnx
