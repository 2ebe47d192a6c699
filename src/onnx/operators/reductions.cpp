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
  const auto p = static_cast<double>(node.integer("p", 2));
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

Value* cumsum(NodeContext& node) {
  Value* x = node.input(0);
  const Ints axis = node.known_integers(node.input(1), "the axis");
  expect_length("axis", axis.size(), 1);
  return node.add(
      Op::cumsum, {x},
      ir::CumsumAttrs{checked_axis(axis[0], x->rank()), node.flag("exclusive"), node.flag("reverse")});
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", 1, arg_reduce<false>},
    {"ArgMin", 1, arg_reduce<true>},
    {"CumSum", 2, cumsum},
    {"GlobalAveragePool", 1, global_pool<plain<ReduceKind::mean>>},
    {"GlobalLpPool", 1, global_lp_pool},
    {"GlobalMaxPool", 1, global_pool<plain<ReduceKind::max>>},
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
