// Operators that make a tensor from attributes, sizes or positions.
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Tensor;
using ir::Value;

Tensor constant_attribute(NodeContext& node) {
  if (const auto values = node.reals("value_floats")) return Tensor::of({std::ssize(*values)}, *values);
  if (const auto values = node.integers("value_ints")) return Tensor::of({std::ssize(*values)}, *values);
  if (node.has("value_float")) return Tensor::of({}, std::vector{node.real("value_float")});
  if (node.has("value_int")) return Tensor::of({}, std::vector{node.integer("value_int")});
  fail(ErrorCode::invalid_model, "it has no value");
}

Operand constant_of_any_type(NodeContext& node) {
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (std::optional<Operand> value = node.constant_operand(name)) return std::move(*value);
  }
  if (node.has("value_string")) {
    return Coded{node.constant(text_tensor({}, std::vector{node.text("value_string")})), &kText};
  }
  if (!node.has("value_strings")) return node.constant(constant_attribute(node));
  const std::vector<std::string_view> texts = node.texts("value_strings");
  return Coded{node.constant(text_tensor({std::ssize(texts)}, texts)), &kText};
}

Value* constant(NodeContext& node) {
  node.set_output(0, constant_of_any_type(node));
  return nullptr;
}

Value* constant_of_shape(NodeContext& node) {
  const Operand given = node.constant_operand("value").value_or(node.scalar(DType::f32, 0));
  const Coding* narrow = coding_of(given) == &kText ? nullptr : coding_of(given);
  Value* value = narrow ? std::get<Coded>(given).codes : as_tensor(given, "its value");
  expect_length("value", value->constant()->size(), 1);
  Value* filled = node.broadcast(node.reshape(value, {}), node.sizes_of(node.input(0), "the shape"));
  node.set_output(0, with_coding(filled, narrow));
  return nullptr;
}

Dim integer_range_length(NodeContext& node, Term start, Term limit, Term delta) {
  const Dim step = node.dim_of(delta, "delta");
  if (step == 0) fail(ErrorCode::invalid_model, "delta is 0");
  const Dim first = node.dim_of(start, "start");
  const Dim length = ir::ceil_div(node.dim_of(limit, "limit") - first, step);
  return node.tracker().never_negative(length) ? length : ir::max(length, 0);
}

Dim float_range_length(NodeContext& node, Term start, Term limit, Term delta) {
  const Term steps = (limit - start).cast(DType::f64) / delta.cast(DType::f64);
  return ir::max(node.dim_of(steps.map(Op::ceil).cast(DType::i64), "the length"), 0);
}

bool holds_only(const Value* value, double number) {
  return value->constant() && value->constant()->number_at(0) == number;
}

Value* range(NodeContext& node) {
  // Whatever it says, working in float32 or wider is at least as exact.
  node.ignore("stash_type");
  const auto scalar_input = [&](size_t index) { return Term(node, node.input(index)).reshape({}).widened(); };
  const Term start = scalar_input(0);
  const Term limit = scalar_input(1);
  const Term delta = scalar_input(2);
  const Dim length = is_float(start->dtype()) ? float_range_length(node, start, limit, delta)
                                              : integer_range_length(node, start, limit, delta);
  Term result = start.with(node.iota(length)).cast(start->dtype());
  if (!holds_only(delta, 1)) result = result * delta;
  if (!holds_only(start, 0)) result = result + start;
  return result.cast(node.input(0)->dtype());
}

// For each place in the last two axes of `x`, how far it lies above the main diagonal.
Term diagonal_offsets(NodeContext& node, const Value* x) {
  const Term rows(node, node.iota(x->shape()[x->rank() - 2], 0, 2));
  return rows.with(node.iota(x->shape().back(), 1, 2)) - rows;
}

Value* eye_like(NodeContext& node) {
  const Value* x = node.input_of_rank(0, 2, 2);
  const DType dtype = node.has("dtype") ? dtype_from(node.integer("dtype")) : x->dtype();
  const Term diagonal(node, node.number(node.integer("k", 0)));
  return equal(diagonal_offsets(node, x), diagonal).cast(dtype);
}

Value* trilu(NodeContext& node) {
  const Term x(node, node.input_of_rank(0, 2));
  const Term offsets = diagonal_offsets(node, x);
  const Term diagonal = node.optional_input(1) ? x.with(node.input(1)).reshape({}) : offsets.like(0);
  const Term kept = node.flag("upper", true) ? less_equal(diagonal, offsets) : less_equal(offsets, diagonal);
  return kept.select(x, x.like(0));
}

Value* one_hot(NodeContext& node) {
  const Term given = Term(node, node.input(0)).cast(DType::i64);
  const int64_t rank = given->rank() + 1;
  const int64_t axis = checked_axis(node.integer("axis", -1), rank);
  const Dim depth = node.dim_of(node.cast(node.input(1), DType::i64), "the depth");
  node.require(ir::Relation::at_most, 0, depth, "the depth must be at least {}, but is {}");

  Value* values = node.reshape(node.input(2), {2});
  Value* off = node.reshape(node.slice(values, 0, 0, 1), {});
  Value* on = node.reshape(node.slice(values, 0, 1, 1), {});
  const Term indices = less(given, given.like(0)).select(given + given.with(node.number(depth)), given);
  const Term places(node, node.iota(depth, axis, rank));
  return equal(indices.with(unsqueeze(node, indices, {axis})), places).select(on, off);
}

constexpr Operator kGeneratorOperators[] = {
    {"Constant", 0, constant}, {"ConstantOfShape", 1, constant_of_shape},
    {"EyeLike", 1, eye_like},  {"OneHot", 3, one_hot},
    {"Range", 3, range},       {"Trilu", 2, trilu},
};

}  // namespace

Family generator_operators() { return kGeneratorOperators; }

}  // namespace sprat::onnx
