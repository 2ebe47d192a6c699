// Arithmetic, comparisons, logic and casts.
#include <cmath>
#include <limits>

#include "onnx/operators/table.h"
#include "onnx/operators/term.h"
#include "onnx/operators/text/strings.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

template <Op op>
Value* unary(NodeContext& node) {
  return node.add(op, {node.input(0)});
}

template <Op op>
Value* binary(NodeContext& node) {
  return node.map(op, {node.input(0), node.input(1)});
}

template <Op op>
Value* swapped(NodeContext& node) {
  return node.map(op, {node.input(1), node.input(0)});
}

template <Op op>
Value* variadic(NodeContext& node) {
  Value* result = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) result = node.map(op, {result, node.input(i)});
  return result;
}

Value* equality(NodeContext& node) {
  return coding_of(node.operand(0)) == &kText ? equal_strings(node) : binary<Op::equal>(node);
}

Value* mean(NodeContext& node) {
  return Term(node, variadic<Op::add>(node)) / static_cast<double>(node.input_count());
}

Value* mod(NodeContext& node) {
  return node.flag("fmod") ? binary<Op::trunc_mod>(node) : binary<Op::floor_mod>(node);
}

Value* pow(NodeContext& node) {
  Value* base = node.input(0);
  Value* exponent = node.as_setting(node.input(1));
  // An integer base must not truncate a fractional exponent, nor a 16-bit base round a wider one.
  DType working = base->dtype();
  if (is_integer(working) && is_float(exponent->dtype())) working = DType::f64;
  if (size_of(working) < 4 && is_float(working) && exponent->dtype() != working) working = DType::f32;
  base = node.cast(base, working);
  return node.cast(node.map(Op::pow, {base, node.cast(exponent, working)}), node.input(0)->dtype());
}

Value* erf(NodeContext& node) {
  const Term x(node, node.input(0));
  return is_float(x->dtype()) ? x.map(Op::erf) : x.cast(DType::f32).map(Op::erf).cast(x->dtype());
}

Value* where(NodeContext& node) {
  return node.map(Op::select, {node.input(0), node.input(1), node.input(2)});
}

Value* is_inf(NodeContext& node) {
  const Term x(node, node.input(0));
  const double infinity = std::numeric_limits<double>::infinity();
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (!is_float(x->dtype())) fail(ErrorCode::invalid_model, "its input must be a float, not ", x->dtype());
  if (negative && positive) return equal(x.map(Op::abs), x.like(infinity));
  if (negative || positive) return equal(x, x.like(positive ? infinity : -infinity));
  return node.broadcast(node.scalar(DType::boolean, 0), x->shape());
}

Value* bitwise_not(NodeContext& node) {
  const Term x(node, node.input(0));
  if (!is_integer(x->dtype()))
    fail(ErrorCode::invalid_model, "its input must be an integer, not ", x->dtype());
  return 0 - x - 1;
}

Value* identity(NodeContext& node) {
  node.set_output(0, node.operand(0));
  return nullptr;
}

// The bound as a clamp's attribute, if it is a constant that a float holds.
std::optional<float> constant_bound(const Value* bound, float if_absent) {
  if (!bound) return if_absent;
  if (!bound->constant() || bound->constant()->size() != 1) return std::nullopt;
  const double number = bound->constant()->number_at(0);
  const bool fits = std::isinf(number) || (std::abs(number) <= std::numeric_limits<float>::max() &&
                                           static_cast<float>(number) == number);
  return fits ? std::optional(static_cast<float>(number)) : std::nullopt;
}

Value* clip(NodeContext& node) {
  using Limits = std::numeric_limits<float>;
  Term x(node, node.input(0));
  if (node.opset() < 11 && node.input_count() == 1) {
    return x.clamp(node.real("min", Limits::lowest()), node.real("max", Limits::max()));
  }
  Value* low = node.as_setting(node.optional_input(1));
  Value* high = node.as_setting(node.optional_input(2));
  const std::optional<float> constant_low = constant_bound(low, -Limits::infinity());
  const std::optional<float> constant_high = constant_bound(high, Limits::infinity());
  if (is_float(x->dtype()) && constant_low && constant_high) return x.clamp(*constant_low, *constant_high);
  if (low) x = x.map(Op::max, node.reshape(low, {}));
  if (high) x = x.map(Op::min, node.reshape(high, {}));
  return x;
}

constexpr Operator kElementwiseOperators[] = {
    {"Abs", 1, unary<Op::abs>},
    {"Add", 2, binary<Op::add>},
    {"And", 2, binary<Op::logical_and>},
    {"BitwiseNot", 1, bitwise_not},
    {"Ceil", 1, unary<Op::ceil>},
    {"Clip", 3, clip},
    {"Atan", 1, unary<Op::atan>},
    {"Cos", 1, unary<Op::cos>},
    {"Div", 2, binary<Op::div>},
    {"Equal", 2, equality},
    {"Erf", 1, erf},
    {"Exp", 1, unary<Op::exp>},
    {"Floor", 1, unary<Op::floor>},
    {"Greater", 2, swapped<Op::less>},
    {"GreaterOrEqual", 2, swapped<Op::less_equal>},
    {"HardSwish", 1, unary<Op::hard_swish>},
    {"Identity", 1, identity},
    {"IsInf", 1, is_inf},
    {"IsNaN", 1, unary<Op::is_nan>},
    {"Less", 2, binary<Op::less>},
    {"LessOrEqual", 2, binary<Op::less_equal>},
    {"Log", 1, unary<Op::log>},
    {"Max", Operator::kAnyNumber, variadic<Op::max>},
    {"Mean", Operator::kAnyNumber, mean},
    {"Min", Operator::kAnyNumber, variadic<Op::min>},
    {"Mod", 2, mod},
    {"Mul", 2, binary<Op::mul>},
    {"Neg", 1, unary<Op::neg>},
    {"Not", 1, unary<Op::logical_not>},
    {"Or", 2, binary<Op::logical_or>},
    {"Pow", 2, pow},
    {"Round", 1, unary<Op::round>},
    {"Sigmoid", 1, unary<Op::sigmoid>},
    {"Sign", 1, unary<Op::sign>},
    {"Sin", 1, unary<Op::sin>},
    {"Sqrt", 1, unary<Op::sqrt>},
    {"Sub", 2, binary<Op::sub>},
    {"Sum", Operator::kAnyNumber, variadic<Op::add>},
    {"Tanh", 1, unary<Op::tanh>},
    {"Where", 3, where},
    {"Xor", 2, binary<Op::logical_xor>},
};

}  // namespace

Family elementwise_operators() { return kElementwiseOperators; }

}  // namespace sprat::onnx
