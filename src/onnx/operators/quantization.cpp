// Conversions between floats and quantised integers.
#include "onnx/file/tensor_loader.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"
#include "onnx/operators/types/narrow.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Relation;
using ir::Shape;
using ir::Value;

struct Quantization {
  /// Op::div and Op::mul stand in for quantize and dequantize where the quantised type is a float.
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

std::string_view element_name(int64_t data_type) {
  const Coding* coding = find_coding(data_type);
  return coding && coding != &kText ? coding->name : to_string(dtype_from(data_type));
}

int64_t data_type_of_input(const NodeContext& node, size_t index) {
  const Coding* coding = coding_of(node.operand(index));
  return coding ? coding->data_type : data_type_of(node.input(index)->dtype());
}

// As numbers_of gives it. `quantised` is the type that it must have, which `whose` names.
Value* zero_point_or_zero(NodeContext& node, const Value* scale, int64_t quantised, std::string_view whose) {
  const std::string_view name = element_name(quantised);
  if (node.operand(2) == Operand()) {
    const Coding* coding = find_coding(quantised);
    if (!coding) return node.scalar(dtype_from(quantised), 0);
    return node.scalar(coding->kind == Coding::Kind::real ? DType::f32 : coding->carrier(), 0);
  }
  if (const int64_t given = data_type_of_input(node, 2); given != quantised) {
    fail(ErrorCode::invalid_model, whose, " is ", name, ", but the zero point is ", element_name(given));
  }
  Value* zero_point = numbers_of(node, node.operand(2), "the zero point");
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
  const Term scale(node, node.reshape(how.scale, parameters));
  if (how.op == Op::quantize || how.op == Op::dequantize) return node.add(how.op, {x, scale, zero_point});
  const Term zero = scale.with(zero_point).cast(scale->dtype());
  return how.op == Op::mul ? (scale.with(x) - zero) * scale : scale.with(x) / scale + zero;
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
  Shape parameters = how.scale->shape();
  if (how.scale->rank() != x->rank()) {
    fail(ErrorCode::invalid_model, "the scale is ", how.scale->type(), ", but must have rank ", x->rank());
  }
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
  const bool saturate = node.flag("saturate", true);
  int64_t quantised = node.integer("output_dtype", 0);
  if (quantised == 0) {
    quantised = node.operand(2) == Operand() ? data_type_of(DType::u8) : data_type_of_input(node, 2);
  }
  Value* scale = numbers_of(node, node.operand(1), "the scale");
  Value* zero_point = zero_point_or_zero(node, scale, quantised, "its output_dtype");
  DType precision = stated_type(node, "precision").value_or(scale->dtype());
  if (precision == DType::i32) precision = DType::f64;  // The quotient of integers is rounded too.

  const Coding* coding = find_coding(quantised);
  const bool is_real = coding && coding->kind == Coding::Kind::real;
  Term y(node, convert(node, node.cast(node.input(0), precision),
                       {is_real ? Op::div : Op::quantize, node.cast(scale, precision), zero_point}));
  if (!coding) return y;
  if (!is_real) y = y.map(Op::max, y.like(coding->lowest())).map(Op::min, y.like(coding->highest()));
  node.set_output(0, is_real ? narrowed(node, y, *coding, {.saturate = saturate}) : Coded{y, coding});
  return nullptr;
}

Value* dequantize_linear(NodeContext& node) {
  Value* x = numbers_of(node, node.operand(0), "its input");
  const Term scale(node, numbers_of(node, node.operand(1), "the scale"));
  const DType type = stated_type(node, "output_dtype").value_or(scale->dtype());
  if (!is_float(type)) fail(ErrorCode::invalid_model, "its result must be a float, not ", type);
  Value* zero_point = zero_point_or_zero(node, scale, data_type_of_input(node, 0), "its input");
  if (coding_of(node.operand(0)) && is_float(x->dtype())) {
    return node.cast(convert(node, x, {Op::mul, scale.cast(DType::f32), zero_point}), type);
  }
  const Quantization how = {Op::dequantize, type == scale->dtype() ? scale : scale.widened(), zero_point};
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
