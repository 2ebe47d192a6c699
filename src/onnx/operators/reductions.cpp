// Operators that combine the elements along axes.
#include <algorithm>
#include <limits>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Ints;
using ir::Op;
using ir::ReduceKind;
using ir::Value;

// Keeps the reduced axes, with size 1.
using Reduction = Term (*)(Term x, const Ints& axes);

template <ReduceKind kind>
Term plain(Term x, const Ints& axes) {
  return x.reduce(kind, axes);
}

Term as_float(Term x) { return is_float(x->dtype()) ? x.widened() : x.cast(DType::f64); }

Term l1(Term x, const Ints& axes) { return x.map(Op::abs).reduce(ReduceKind::sum, axes); }

Term sum_square(Term x, const Ints& axes) {
  const Term wide = x.widened();
  return (wide * wide).reduce(ReduceKind::sum, axes);
}

Term l2(Term x, const Ints& axes) { return sum_square(as_float(x), axes).map(Op::sqrt); }

Term log_sum(Term x, const Ints& axes) { return as_float(x).reduce(ReduceKind::sum, axes).map(Op::log); }

Term log_sum_exp(Term input, const Ints& axes) {
  const Term x = as_float(input);
  const Term largest = x.reduce(ReduceKind::max, axes);
  // Taking off an infinite largest value would give NaN.
  const Term is_finite = less(largest.map(Op::abs), x.like(std::numeric_limits<double>::infinity()));
  const Term shift = is_finite.select(largest, x.like(0));
  return log_sum((x - shift).map(Op::exp), axes) + shift;
}

template <Reduction reduction>
Value* reduce(NodeContext& node) {
  const Term x(node, node.input(0));
  Ints axes = checked_axes(node.integers_or_input("axes", 1).value_or(Ints()), x->rank());
  if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x->rank());
  std::ranges::sort(axes);
  Value* result = reduction(x, axes).cast(x->dtype());
  return node.flag("keepdims", true) ? result : squeeze(node, result, axes);
}

template <Reduction reduction>
Value* global_pool(NodeContext& node) {
  const Term x(node, node.input_of_rank(0, 2));
  return reduction(x, axis_range(2, x->rank()));
}

Value* global_lp_pool(NodeContext& node) {
  const Term input(node, node.input_of_rank(0, 2));
  const Term x = as_float(input);
  const auto p = static_cast<double>(node.positive("p", 2));
  const Term sum = x.map(Op::abs).map(Op::pow, x.like(p)).reduce(ReduceKind::sum, axis_range(2, x->rank()));
  return sum.map(Op::pow, x.like(1 / p)).cast(input->dtype());
}

template <bool smallest>
Value* arg_reduce(NodeContext& node) {
  Value* x = node.input(0);
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank());
  Value* result =
      node.add(Op::arg_reduce, {x}, ir::ArgReduceAttrs{axis, smallest, node.flag("select_last_index")});
  return node.flag("keepdims", true) ? result : squeeze(node, result, {axis});
}

ir::CumsumAttrs running_attributes(NodeContext& node) {
  const Ints axis = node.known_integers(node.input(1), "the axis");
  expect_length("axis", axis.size(), 1);
  return {checked_axis(axis[0], node.input(0)->rank()), node.flag("exclusive"), node.flag("reverse")};
}

Value* cumsum(NodeContext& node) { return node.add(Op::cumsum, {node.input(0)}, running_attributes(node)); }

Value* call_running(NodeContext& node, std::string function, Value* x, int64_t axis) {
  Value* lanes = around_axis(node, x, axis);
  return node.reshape(node.call({std::move(function), x->dtype(), lanes->shape()}, {lanes}), x->shape());
}

Value* cumprod(NodeContext& node) {
  const ir::CumsumAttrs attrs = running_attributes(node);
  const DType dtype = node.input(0)->dtype();
  const ir::Dim length = node.input(0)->shape()[attrs.axis];
  const auto in_order = [&](Value* x) {
    return attrs.reverse ? node.slice(x, attrs.axis, ir::max(length - 1, 0), length, -1) : x;
  };
  Value* x = in_order(node.cast(node.input(0), is_float(dtype) ? DType::f64 : DType::i64));
  if (attrs.exclusive) {
    ir::PadAttrs shift{ir::Shape(x->rank(), 0), ir::Shape(x->rank(), 0)};
    shift.before[attrs.axis] = 1;
    x = node.slice(node.add(Op::pad, {x, node.scalar(x->dtype(), 1)}, shift), attrs.axis, 0, length);
  }
  x = call_running(node, is_float(dtype) ? "running_product" : "running_integer_product", x, attrs.axis);
  return node.cast(in_order(x), dtype);
}

Value* log_cumsum_exp(NodeContext& node) {
  Value* x = node.input_of_rank(0, 1);
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank());
  return node.cast(call_running(node, "running_log_sum_exp", node.cast(x, DType::f64), axis), x->dtype());
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", 1, arg_reduce<false>},
    {"ArgMin", 1, arg_reduce<true>},
    {"CumProd", 2, cumprod},
    {"CumSum", 2, cumsum},
    {"GlobalAveragePool", 1, global_pool<plain<ReduceKind::mean>>},
    {"GlobalLpPool", 1, global_lp_pool},
    {"GlobalMaxPool", 1, global_pool<plain<ReduceKind::max>>},
    {"LogCumSumExp", 1, log_cumsum_exp},
    {"ReduceL1", 2, reduce<l1>},
    {"ReduceL2", 2, reduce<l2>},
    {"ReduceLogSum", 2, reduce<log_sum>},
    {"ReduceLogSumExp", 2, reduce<log_sum_exp>},
    {"ReduceMax", 2, reduce<plain<ReduceKind::max>>},
    {"ReduceMean", 2, reduce<plain<ReduceKind::mean>>},
    {"ReduceMin", 2, reduce<plain<ReduceKind::min>>},
    {"ReduceProd", 2, reduce<plain<ReduceKind::product>>},
    {"ReduceSum", 2, reduce<plain<ReduceKind::sum>>},
    {"ReduceSumSquare", 2, reduce<sum_square>},
};

}  // namespace

Family reduction_operators() { return kReductionOperators; }

}  // namespace sprat::onnx
