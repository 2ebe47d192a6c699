// Operators that search or sort their input.
#include "onnx/operators/searching.h"

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Value;

// As [rank, count].
Value* coordinates_of_nonzero(FoldingBuilder& builder, Value* x) {
  Value* flags = builder.cast(x, DType::boolean);
  Value* flat = builder.reshape(flags, {ir::element_count(x->shape())});
  const Dim count = read_size(builder, builder.call({"count_true", DType::i64}, {flat}));
  return builder.call({"places_of_true", DType::i64, {x->rank(), count}}, {flags});
}

Value* top_places(FoldingBuilder& builder, Value* x, int64_t axis, const Dim& k, bool largest) {
  Value* lanes = around_axis(builder, x, axis);
  ir::Shape shape = x->shape();
  shape[axis] = k;
  return builder.reshape(
      builder.call({"top_places", DType::i64, {lanes->shape()[0], k, lanes->shape()[2]}, {largest}}, {lanes}),
      std::move(shape));
}

Value* non_zero(NodeContext& node) { return coordinates_of_nonzero(node, node.input(0)); }

Value* compress(NodeContext& node) {
  Value* x = node.input(0);
  if (!node.has("axis")) x = node.reshape(x, {ir::element_count(x->shape())});
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank());
  return node.add(Op::gather, {x, places_of_nonzero(node, node.input_of_rank(1, 1, 1))}, ir::AxisAttrs{axis});
}

Value* top_k(NodeContext& node) {
  Value* x = node.input_of_rank(0, 1);
  const int64_t axis = checked_axis(node.integer("axis", -1), x->rank());
  const Dim k = node.opset() < 10 ? Dim(node.integer("k")) : node.dim_of(node.input(1), "K");
  node.require(ir::Relation::at_most, 0, k, "K must be at least {}, but is {}");
  node.require(ir::Relation::at_most, k, x->shape()[axis], "K is {}, but the axis has only {} elements");
  node.ignore("sorted");  // Without it any order will do.
  Value* places = top_places(node, x, axis, k, node.flag("largest", true));
  node.set_output(1, places);
  return node.add(Op::gather_elements, {x, places}, ir::AxisAttrs{axis});
}

// For each row of a sorted matrix, whether it differs from the one before. NaN equals NaN, as in NumPy.
Value* starts_a_run(NodeContext& node, Value* rows) {
  const Dim first = ir::min(rows->shape()[0], 1);
  const Dim others = rows->shape()[0] - first;
  const Term row(node, node.slice(rows, 0, first, others));
  const Term before(node, node.slice(rows, 0, 0, others));
  Term same = equal(row, before);
  if (is_float(rows->dtype()))
    same = same.map(Op::logical_or, row.map(Op::is_nan).map(Op::logical_and, before.map(Op::is_nan)));
  const Term differences = same.map(Op::logical_not).cast(DType::i64).reduce(ir::ReduceKind::sum, {1});
  return node.add(Op::concat,
                  {node.broadcast(node.scalar(DType::boolean, 1), {first}),
                   differences.reshape({others}).cast(DType::boolean)},
                  ir::AxisAttrs{0});
}

Value* unique(NodeContext& node) {
  // The bytes of a string are one more axis, and order as the strings do.
  const Coding* coding = coding_of(node.operand(0)) == &kText ? &kText : nullptr;
  Value* x = coding ? as_tensor_or_codes(node.operand(0), "its input") : node.input(0);
  const int64_t inner_axes = coding ? 1 : 0;
  if (!node.has("axis"))
    x = coding ? flatten(node, x, x->rank() - 1) : node.reshape(x, {ir::element_count(x->shape())});
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank() - inner_axes);
  const Dim length = x->shape()[axis];
  const auto pick = [&](Value* from, Value* places) {
    return Term(node, node.add(Op::gather, {from, places}, ir::AxisAttrs{0}));
  };
  Value* rows = flatten(node, move_axis(node, x, axis, 0), 1);
  Value* order = node.call({"row_order", DType::i64, {length}}, {rows});
  const Term is_start(node, starts_a_run(node, pick(rows, order)));
  const Term starts(node, places_of_nonzero(node, is_start));
  Value* bounds = node.add(Op::concat, {starts, node.dims({1}, {length})}, ir::AxisAttrs{0});

  Term firsts = pick(order, starts);
  Term counts = starts.with(node.slice(bounds, 0, 1, starts->shape()[0])) - starts;
  const Term runs = starts.with(node.add(Op::cumsum, {is_start.cast(DType::i64)}, ir::CumsumAttrs{})) - 1;
  Term inverse = pick(runs, inverse_order(node, order));
  if (!node.flag("sorted", true)) {
    Value* as_met = ascending_order(node, firsts);
    firsts = pick(firsts, as_met);
    counts = pick(counts, as_met);
    inverse = pick(inverse_order(node, as_met), inverse);
  }
  size_t output = 0;
  for (Value* value : {firsts, inverse, counts}) node.set_output(++output, value);
  node.set_output(0, with_coding(node.add(Op::gather, {x, firsts}, ir::AxisAttrs{axis}), coding));
  return nullptr;
}

constexpr Operator kSearchingOperators[] = {
    {"Compress", 2, compress},
    {"NonZero", 1, non_zero},
    {"TopK", 2, top_k},
    {"Unique", 1, unique},
};

}  // namespace

Dim read_size(FoldingBuilder& builder, Value* count) {
  return count->constant() ? Dim(count->constant()->integer_at(0)) : builder.read_dims(count, true)[0];
}

Value* places_of_nonzero(FoldingBuilder& builder, Value* vector) {
  return squeeze(builder, coordinates_of_nonzero(builder, vector), {0});
}

Value* ascending_order(FoldingBuilder& builder, Value* vector) {
  return top_places(builder, vector, 0, vector->shape()[0], false);
}

Value* inverse_order(FoldingBuilder& builder, Value* order) {
  return builder.add(Op::scatter_elements, {order, order, builder.iota(order->shape()[0])},
                     ir::ScatterAttrs{});
}

Value* indices_below(FoldingBuilder& builder, Value* indices, const Dim& size) {
  if (!is_integer(indices->dtype()))
    fail(ErrorCode::invalid_model, "its indices must be integers, not ", indices->dtype());
  Value* flat = builder.reshape(builder.cast(indices, DType::i64), {ir::element_count(indices->shape())});
  return builder.reshape(
      builder.call({"indices_below", DType::i64, flat->shape()}, {flat, builder.number(size)}),
      indices->shape());
}

Family searching_operators() { return kSearchingOperators; }

}  // namespace sprat::onnx
