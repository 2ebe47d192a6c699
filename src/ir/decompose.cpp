#include "ir/decompose.h"

#include <cmath>
#include <numbers>

#include "ir/builder.h"

namespace sprat::ir {
namespace {

using Operands = std::vector<Value*>;

Value* with_number(Builder& b, Op op, Value* x, double number) {
  return b.add(op, {x, b.scalar(x->dtype(), number)});
}

Value* gelu(Builder& b, Value* x, const GeluAttrs& attrs) {
  Value* curve = nullptr;
  if (attrs.tanh_approximation) {
    Value* cube = b.add(Op::mul, {b.add(Op::mul, {x, x}), x});
    Value* inner = b.add(Op::add, {x, with_number(b, Op::mul, cube, 0.044715)});
    curve = b.add(Op::tanh, {with_number(b, Op::mul, inner, std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = b.add(Op::erf, {with_number(b, Op::mul, x, 1 / std::numbers::sqrt2)});
  }
  return b.add(Op::mul, {with_number(b, Op::mul, x, 0.5), with_number(b, Op::add, curve, 1)});
}

Value* hard_swish(Builder& b, Value* x) {
  Value* ramp = with_number(b, Op::add, with_number(b, Op::div, x, 6), 0.5);
  return b.add(Op::mul, {x, b.add(Op::clamp, {ramp}, ClampAttrs{0, 1})});
}

Value* softmax(Builder& b, Value* x, const SoftmaxAttrs& attrs) {
  Value* shifted = b.add(Op::sub, {x, b.reduce(x, ReduceKind::max, {attrs.axis})});
  Value* powers = b.add(Op::exp, {shifted});
  const auto total = [&](Value* terms) { return b.reduce(terms, ReduceKind::sum, {attrs.axis}); };
  if (!attrs.logarithm) return b.add(Op::div, {powers, total(powers)});
  // A likely class has a logarithm near 0, whose digits are those that the sum rounds away. So the ones are
  // counted apart from the rest, and what adding them loses is put back to first order.
  Value* ones = b.add(Op::floor, {powers});
  Value* rest =
      b.add(Op::add, {total(b.add(Op::sub, {powers, ones})), with_number(b, Op::sub, total(ones), 1)});
  Value* sum = with_number(b, Op::add, rest, 1);
  Value* lost = b.add(Op::sub, {rest, with_number(b, Op::sub, sum, 1)});
  return b.add(Op::sub, {shifted, b.add(Op::add, {b.add(Op::log, {sum}), b.add(Op::div, {lost, sum})})});
}

Value* normalize(Builder& b, const Operands& in, const NormalizeAttrs& attrs) {
  Value* centred = attrs.rms ? in[0] : b.add(Op::sub, {in[0], b.reduce(in[0], ReduceKind::mean, attrs.axes)});
  Value* variance = b.reduce(b.add(Op::mul, {centred, centred}), ReduceKind::mean, attrs.axes);
  Value* y = b.add(Op::div, {centred, b.add(Op::sqrt, {with_number(b, Op::add, variance, attrs.epsilon)})});
  if (in.size() > 1) y = b.add(Op::mul, {y, in[1]});
  return in.size() > 2 ? b.add(Op::add, {y, in[2]}) : y;
}

Value* attention(Builder& b, const Operands& in, const AttentionAttrs& attrs) {
  Value* scores = b.add(Op::matmul, {in[0], in[1]}, MatMulAttrs{.transpose_b = true});
  if (attrs.scale != 1) scores = with_number(b, Op::mul, scores, attrs.scale);
  if (in.size() > 3) scores = b.add(Op::add, {scores, in[3]});
  Value* weights = b.add(Op::softmax, {scores}, SoftmaxAttrs{.axis = scores->rank() - 1});
  if (attrs.zero_nan_weights) {
    weights = b.add(Op::select, {b.add(Op::is_nan, {weights}), b.scalar(weights->dtype(), 0), weights});
  }
  return b.add(Op::matmul, {weights, in[2]});
}

Value* pieces(Builder& b, const Node& node, const Operands& in) {
  switch (node.op()) {
    case Op::gelu: return gelu(b, in[0], node.attrs<GeluAttrs>());
    case Op::silu: return b.add(Op::mul, {in[0], b.add(Op::sigmoid, {in[0]})});
    case Op::hard_swish: return hard_swish(b, in[0]);
    case Op::softmax: return softmax(b, in[0], node.attrs<SoftmaxAttrs>());
    case Op::normalize: return normalize(b, in, node.attrs<NormalizeAttrs>());
    case Op::attention: return attention(b, in, node.attrs<AttentionAttrs>());
    default: internal_error(cat(node.op(), " is not a composite"));
  }
}

}  // namespace

void decompose(Graph& graph, Node* composite) {
  Builder b(graph, composite);
  // A composite rounds once: its squares and sums would overflow 16-bit floats.
  const DType dtype = composite->output()->dtype();
  const DType working = dtype == DType::f64 ? DType::f64 : DType::f32;
  Operands operands;
  for (Value* input : composite->inputs()) operands.push_back(b.cast(input, working));
  graph.replace_uses(composite->output(), b.cast(pieces(b, *composite, operands), dtype));
  graph.erase(composite);
}

void decompose_where(Graph& graph, const std::function<bool(const Node&)>& wanted) {
  for (bool changed = true; changed;) {
    changed = false;
    for (Node* node : graph.nodes()) {
      if (node->erased() || !is_composite(node->op()) || !wanted(*node)) continue;
      decompose(graph, node);
      changed = true;
    }
  }
}

}  // namespace sprat::ir
