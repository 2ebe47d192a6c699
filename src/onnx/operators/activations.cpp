// Elementwise functions that are formulas over the primitives.
#include <limits>
#include <numbers>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <Term (*function)(NodeContext&, Term)>
Value* formula(NodeContext& node) {
  const Term x(node, node.input(0));
  if (!is_float(x->dtype())) fail(ErrorCode::invalid_model, "its input must be a float, not ", x->dtype());
  return function(node, x.widened()).cast(x->dtype());
}

template <Term (*function)(Term)>
Term without_attributes(NodeContext& /*node*/, Term x) {
  return function(x);
}

template <Term (*function)(Term)>
constexpr auto plain_formula = formula<without_attributes<function>>;

Term is_below_zero(Term x) { return less(x, x.like(0)); }

// log(1 + x). Near 0, dividing by what 1 + x was rounded to cancels that rounding.
Term log1p(Term x) {
  const Term sum = x + 1;
  const Term logarithm = sum.map(Op::log);
  const Term corrected = equal(sum, x.like(1)).select(x, logarithm * (x / (sum - 1)));
  return less(x, x.like(1)).select(corrected, logarithm);
}

// exp(x) - 1, which near 0 is better found as 2t / (1 - t) with t = tanh(x / 2).
Term expm1(Term x) {
  const Term t = (x * 0.5).map(Op::tanh);
  return less(x.map(Op::abs), x.like(0.5)).select(t * 2 / (1 - t), x.map(Op::exp) - 1);
}

Term reciprocal(Term x) { return 1 / x; }

Term tan(Term x) { return x.map(Op::sin) / x.map(Op::cos); }

Term asin(Term x) { return (x / ((1 - x) * (x + 1)).map(Op::sqrt)).map(Op::atan); }

Term acos(Term x) { return ((1 - x) / (x + 1)).map(Op::sqrt).map(Op::atan) * 2; }

Term cosh(Term x) {
  // In two factors, because exp(|x|) overflows sooner than the result does.
  const Term root = (x.map(Op::abs) * 0.5).map(Op::exp);
  return root * 0.5 * root + 0.5 / root / root;
}

Term sinh(Term x) { return x.map(Op::tanh) * cosh(x); }

// Beyond this, sqrt(x * x ± 1) is x even in double, and x * x heads for overflow.
constexpr double kHuge = 1e9;

Term asinh(Term x) {
  const Term size = x.map(Op::abs);
  const Term ordinary = log1p(size + size * size / ((size * size + 1).map(Op::sqrt) + 1));
  return x.map(Op::sign) * less(size, x.like(kHuge)).select(ordinary, size.map(Op::log) + std::numbers::ln2);
}

Term acosh(Term x) {
  const Term ordinary = log1p(x - 1 + (x - 1).map(Op::sqrt) * (x + 1).map(Op::sqrt));
  return less(x, x.like(kHuge)).select(ordinary, x.map(Op::log) + std::numbers::ln2);
}

Term atanh(Term x) { return (log1p(x) - log1p(-x)) * 0.5; }

Term softplus(Term x) { return x.clamp(0, kInfinity) + log1p((-x.map(Op::abs)).map(Op::exp)); }

Term softsign(Term x) { return x / (x.map(Op::abs) + 1); }

Term mish(Term x) { return x * softplus(x).map(Op::tanh); }

Term exponential_unit(Term x, double alpha) {
  return is_below_zero(x).select((x.map(Op::exp) - 1) * alpha, x);
}

Term elu(NodeContext& node, Term x) { return exponential_unit(x, node.real("alpha", 1)); }

Term selu(NodeContext& node, Term x) {
  return exponential_unit(x, node.real("alpha", 1.67326319F)) * node.real("gamma", 1.05070102F);
}

Term celu(NodeContext& node, Term x) {
  const double alpha = node.real("alpha", 1);
  return x.clamp(0, kInfinity) + (((x / alpha).map(Op::exp) - 1) * alpha).clamp(-kInfinity, 0);
}

Term hard_sigmoid(NodeContext& node, Term x) {
  return (x * node.real("alpha", 0.2F) + node.real("beta", 0.5F)).clamp(0, 1);
}

Term leaky_relu(NodeContext& node, Term x) {
  const double alpha = node.real("alpha", 0.01F);
  // The usual slopes need no comparison and no tensor of booleans.
  return alpha > 0 && alpha < 1 ? x.map(Op::max, x * alpha) : is_below_zero(x).select(x * alpha, x);
}

Term thresholded_relu(NodeContext& node, Term x) {
  return less(x.like(node.real("alpha", 1)), x).select(x, x.like(0));
}

Term swish(NodeContext& node, Term x) {
  const double alpha = node.real("alpha", 1);
  return alpha == 1 ? x.map(Op::silu) : x * (x * alpha).map(Op::sigmoid);
}

Term gelu(NodeContext& node, Term x) {
  const bool is_tanh = node.choice("approximate", {"none", "tanh"}) == "tanh";
  return x.with(node.add(Op::gelu, {x}, ir::GeluAttrs{is_tanh}));
}

template <Term (*function)(NodeContext&, Term)>
Term gated(NodeContext& node, Term gate) {
  return function(node, gate) * gate.with(node.input(1)).widened();
}

Value* relu(NodeContext& node) {
  const Term x(node, node.input(0));
  return is_float(x->dtype()) ? x.clamp(0, kInfinity) : x.map(Op::max, x.like(0));
}

Value* prelu(NodeContext& node) {
  const Term x(node, node.input(0));
  const Term slope(node, aligned_to(node, node.input(1), x->shape(), "the slope"));
  return is_below_zero(x).select(x * slope, x);
}

Value* shrink(NodeContext& node) {
  const Term input(node, node.input(0));
  const Term x = is_float(input->dtype()) ? input.widened() : input.cast(DType::f64);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5F);
  const Term upper = less(x.like(limit), x).select(x - bias, x.like(0));
  return less(x, x.like(-limit)).select(x + bias, upper).cast(input->dtype());
}

constexpr Operator kActivationOperators[] = {
    {"Acos", 1, plain_formula<acos>},
    {"Acosh", 1, plain_formula<acosh>},
    {"Asin", 1, plain_formula<asin>},
    {"Asinh", 1, plain_formula<asinh>},
    {"Atanh", 1, plain_formula<atanh>},
    {"Celu", 1, formula<celu>},
    {"Cosh", 1, plain_formula<cosh>},
    {"Elu", 1, formula<elu>},
    {"Expm1", 1, plain_formula<expm1>},
    {"GeGLU", 2, formula<gated<gelu>>},
    {"Gelu", 1, formula<gelu>},
    {"HardSigmoid", 1, formula<hard_sigmoid>},
    {"LeakyRelu", 1, formula<leaky_relu>},
    {"Log1p", 1, plain_formula<log1p>},
    {"Mish", 1, plain_formula<mish>},
    {"PRelu", 2, prelu},
    {"Reciprocal", 1, plain_formula<reciprocal>},
    {"Relu", 1, relu},
    {"Selu", 1, formula<selu>},
    {"Shrink", 1, shrink},
    {"Sinh", 1, plain_formula<sinh>},
    {"Softplus", 1, plain_formula<softplus>},
    {"Softsign", 1, plain_formula<softsign>},
    {"SwiGLU", 2, formula<gated<swish>>},
    {"Swish", 1, formula<swish>},
    {"Tan", 1, plain_formula<tan>},
    {"ThresholdedRelu", 1, formula<thresholded_relu>},
};

}  // namespace

Family activation_operators() { return kActivationOperators; }

}  // namespace sprat::onnx
