// Operators that pick or place elements by index.
#include "onnx/operators/axes.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

template <Op op>
Value* gather(NodeContext& node) {
  Value* x = node.input(0);
  return node.add(op, {x, node.input(1)}, ir::AxisAttrs{checked_axis(node.integer("axis", 0), x->rank())});
}

Value* gather_nd(NodeContext& node) {
  return node.add(Op::gather_nd, {node.input(0), node.input(1)},
                  ir::AxisAttrs{node.integer("batch_dims", 0)});
}

// The data counts as one of the values, and an integer mean rounds down.
Value* scatter_mean(NodeContext& node, Op op, int64_t axis) {
  const DType dtype = node.input(0)->dtype();
  const DType working = is_float(dtype) ? DType::f64 : dtype == DType::u64 ? dtype : DType::i64;
  const auto sum = [&](Value* data, Value* updates) {
    return Term(node,
                node.add(op, {data, node.input(1), updates}, ir::ScatterAttrs{axis, ir::ScatterMode::add}));
  };
  const auto ones_like = [&](const Value* x) { return node.broadcast(node.scalar(working, 1), x->shape()); };
  Term total = sum(node.cast(node.input(0), working), node.cast(node.input(2), working));
  const Term count = sum(ones_like(node.input(0)), ones_like(node.input(2)));
  if (!is_float(dtype)) total = total - total.map(Op::floor_mod, count);
  return (total / count).cast(dtype);
}

Value* scatter(NodeContext& node, Op op, int64_t axis) {
  const std::string_view name = node.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (name == "mean") return scatter_mean(node, op, axis);
  const ir::ScatterMode mode = name == "add"   ? ir::ScatterMode::add
                               : name == "mul" ? ir::ScatterMode::mul
                               : name == "min" ? ir::ScatterMode::min
                               : name == "max" ? ir::ScatterMode::max
                                               : ir::ScatterMode::replace;
  return node.add(op, {node.input(0), node.input(1), node.input(2)}, ir::ScatterAttrs{axis, mode});
}

Value* scatter_elements(NodeContext& node) {
  return scatter(node, Op::scatter_elements, checked_axis(node.integer("axis", 0), node.input(0)->rank()));
}

Value* scatter_nd(NodeContext& node) { return scatter(node, Op::scatter_nd, 0); }

Value* reverse_sequence(NodeContext& node) {
  Value* x = node.input_of_rank(0, 2);
  const ir::Ints axes =
      checked_axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x->rank());
  ir::Shape per_item(x->rank(), 1);
  per_item[axes[0]] = x->shape()[axes[0]];
  const Term lengths =
      Term(node, indices_below(node, node.input(1), x->shape()[axes[1]] + 1)).reshape(per_item);
  const Term time(node, node.iota(x->shape()[axes[1]], axes[1], x->rank()));
  const Term source = less(time, lengths).select(lengths - 1 - time, time);
  return node.add(Op::gather_elements, {x, node.broadcast(source, x->shape())}, ir::AxisAttrs{axes[1]});
}

constexpr Operator kIndexingOperators[] = {
    {"Gather", 2, gather<Op::gather>}, {"GatherElements", 2, gather<Op::gather_elements>},
    {"GatherND", 2, gather_nd},        {"ReverseSequence", 2, reverse_sequence},
    {"Scatter", 3, scatter_elements},  {"ScatterElements", 3, scatter_elements},
    {"ScatterND", 3, scatter_nd},
};

}  // namespace

Family indexing_operators() { return kIndexingOperators; }

}  // namespace sprat::onnx
