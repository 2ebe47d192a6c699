#include "passes/simplify_algebra.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// `x` in place of the node's result, broadcast if it is not known to be as large.
Value* in_place_of(Builder& builder, const Node* node, Value* x) {
  const Shape& shape = node->output()->shape();
  const bool as_large = std::ranges::equal(x->shape(), shape, covers);
  return as_large ? x : builder.broadcast(x, shape);
}

Value* drop_neutral_operand(Builder& builder, const Node* node, double neutral) {
  if (is_filled_with(node->input(1), neutral)) return in_place_of(builder, node, node->input(0));
  if (is_commutative(node->op()) && is_filled_with(node->input(0), neutral)) {
    return in_place_of(builder, node, node->input(1));
  }
  return nullptr;
}

bool adds_positive_number(const Value* value) {
  const Node* sum = made_by(value, Op::add);
  return sum != nullptr && (scalar_of(sum->input(0)) > 0.0 || scalar_of(sum->input(1)) > 0.0);
}

Value* simplify_power(Builder& builder, const Node* node) {
  Value* x = node->input(0);
  const auto exponent = scalar_of(node->input(1));
  if (!exponent || x->rank() != node->output()->rank()) return nullptr;
  if (*exponent == 1) return x;
  if (*exponent == 2) return builder.map(Op::mul, {x, x});
  if (*exponent == 3) return builder.map(Op::mul, {builder.map(Op::mul, {x, x}), x});
  if (!is_float(x->dtype())) return nullptr;
  const auto reciprocal = [&](Value* value) {
    return builder.map(Op::div, {builder.scalar(x->dtype(), 1), value});
  };
  if (*exponent == -1) return reciprocal(x);
  // The power of minus infinity is a number, where its root is NaN; and the root of -0 keeps its sign.
  if (*exponent == 0.5 && is_never_negative(x)) return builder.map(Op::sqrt, {x});
  if (*exponent == -0.5 && is_never_negative(x) && adds_positive_number(x)) {
    return reciprocal(builder.map(Op::sqrt, {x}));
  }
  return nullptr;
}

/// The same as a new clamp node, but merged with a clamp that made `x`.
Value* clamped(Builder& builder, Value* x, ClampAttrs bounds) {
  if (const Node* before = made_for_one_by(x, Op::clamp)) {
    const auto& first = before->attrs<ClampAttrs>();
    const auto then = [&](float value) { return std::min(std::max(value, bounds.low), bounds.high); };
    builder.absorb(before);
    return builder.add(Op::clamp, {before->input(0)},
                       ClampAttrs{.low = then(std::min(first.low, first.high)), .high = then(first.high)});
  }
  return builder.add(Op::clamp, {x}, bounds);
}

Value* simplify_clamp(Builder& builder, const Node* node) {
  const auto& bounds = node->attrs<ClampAttrs>();
  if (bounds == ClampAttrs{}) return node->input(0);
  return made_for_one_by(node->input(0), Op::clamp) ? clamped(builder, node->input(0), bounds) : nullptr;
}

Value* extremum_to_clamp(Builder& builder, const Node* node) {
  const size_t constant = scalar_of(node->input(1)) ? 1 : 0;
  const auto bound = scalar_of(node->input(constant));
  Value* x = node->input(1 - constant);
  // The comparison also turns away NaN.
  if (!bound || static_cast<float>(*bound) != *bound || !is_float(x->dtype()) ||
      x->rank() != node->output()->rank()) {
    return nullptr;
  }
  ClampAttrs bounds;
  (node->op() == Op::max ? bounds.low : bounds.high) = static_cast<float>(*bound);
  return clamped(builder, x, bounds);
}

/// Whether a cast changes neither a number nor, by crossing between integers and floats, how the next
/// cast treats it.
bool is_lossless(DType from, DType to) {
  const auto is_signed = [](DType type) { return type >= DType::i8 && type <= DType::i64; };
  if (from == DType::boolean) return true;
  if (size_of(to) <= size_of(from) || is_float(from) != is_float(to)) return false;
  return is_float(from) || is_signed(to) || !is_signed(from);
}

Value* simplify_cast(Builder& builder, const Node* node) {
  Value* x = node->input(0);
  const DType to = node->output()->dtype();
  if (x->dtype() == to) return x;
  const Node* before = made_by(x, Op::cast);
  if (before == nullptr || !is_lossless(before->input(0)->dtype(), x->dtype())) return nullptr;
  builder.absorb(before);
  return builder.cast(before->input(0), to);
}

Value* simplify_select(Builder& builder, const Node* node) {
  Value* condition = node->input(0);
  if (is_filled_with(condition, 1) || node->input(1) == node->input(2)) {
    return in_place_of(builder, node, node->input(1));
  }
  if (is_filled_with(condition, 0)) return in_place_of(builder, node, node->input(2));
  const Node* negation = made_by(condition, Op::logical_not);
  if (negation == nullptr) return nullptr;
  builder.absorb(negation);
  return builder.map(Op::select, {negation->input(0), node->input(2), node->input(1)});
}

Value* cancel_involution(const Node* node) {
  const Node* before = made_by(node->input(0), node->op());
  return before != nullptr ? before->input(0) : nullptr;
}

Value* simplify_slice(Builder& builder, const Node* node) {
  Value* x = node->input(0);
  SliceAttrs attrs = node->attrs<SliceAttrs>();
  // A forward slice that is as long as its axis, and in range, starts at 0.
  bool is_whole = attrs.sizes == x->shape();
  for (size_t axis = 0; axis < attrs.steps.size(); ++axis) {
    is_whole &= attrs.steps[axis] > 0 || attrs.sizes[axis] == 1;
  }
  if (is_whole) return x;

  const Node* before = made_by(x, Op::slice);
  if (before == nullptr) return nullptr;
  const auto& first = before->attrs<SliceAttrs>();
  for (size_t axis = 0; axis < attrs.steps.size(); ++axis) {
    // A step may be as large as an integer can be, where it is never taken.
    const auto is_modest = [](int64_t step) { return step > INT32_MIN && step < INT32_MAX; };
    if (!is_modest(first.steps[axis]) || !is_modest(attrs.steps[axis])) return nullptr;
    attrs.starts[axis] = first.starts[axis] + attrs.starts[axis] * first.steps[axis];
    attrs.steps[axis] *= first.steps[axis];
  }
  builder.absorb(before);
  return builder.add(Op::slice, {before->input(0)}, attrs);
}

Value* simplify_concat(Builder& builder, const Node* node) {
  const int64_t axis = node->attrs<AxisAttrs>().axis;
  std::vector<Value*> parts(node->inputs().begin(), node->inputs().end());
  std::erase_if(parts, [&](const Value* part) { return part->shape()[axis] == 0; });
  if (parts.empty()) return node->input(0);
  if (parts.size() == 1) return parts[0];
  return parts.size() < node->inputs().size() ? builder.add(Op::concat, parts, node->attributes()) : nullptr;
}

Value* simplify_broadcast(Builder& builder, const Node* node) {
  Value* x = node->input(0);
  if (x->shape() == node->output()->shape()) return x;
  const Node* before = made_by(x, Op::broadcast);
  if (before == nullptr) return nullptr;
  builder.absorb(before);
  return builder.broadcast(before->input(0), node->output()->shape());
}

/// An elementwise operator broadcasts its operands itself.
Value* sink_broadcasts(Builder& builder, const Node* node) {
  // Nothing crosses a fence, and a dequantise stays beside its reader.
  if (node->op() == Op::fence || node->op() == Op::dequantize) return nullptr;
  // A broadcast to no elements hides a divisor of 0.
  const bool may_fail =
      !is_float(node->output()->dtype()) && (node->op() == Op::div || node->op() == Op::floor_mod ||
                                             node->op() == Op::trunc_mod || node->op() == Op::pow);
  const auto is_broadcast = [](const Value* operand) { return made_by(operand, Op::broadcast) != nullptr; };
  if (may_fail || std::ranges::none_of(node->inputs(), is_broadcast)) return nullptr;

  std::vector<Value*> operands;
  Origin broadcasts;
  for (Value* operand : node->inputs()) {
    if (is_broadcast(operand)) broadcasts = broadcasts.merged(operand->producer()->origin);
    operands.push_back(is_broadcast(operand) ? operand->producer()->input(0) : operand);
  }
  Value* small = builder.map(node->op(), operands, node->attributes());
  Value* result = in_place_of(builder, node, small);
  result->producer()->origin = result == small ? node->origin.merged(broadcasts) : broadcasts;
  return result;
}

/// Drops a mask of zeros, and the broadcasting of a mask along the axes where attention does that itself.
Value* simplify_mask(Builder& builder, const Node* node) {
  if (node->inputs().size() < 4) return nullptr;
  std::vector<Value*> operands(node->inputs().begin(), node->inputs().end() - 1);
  Value* mask = node->input(3);
  const auto is_implied = [&](int64_t axis) {
    return axis >= mask->rank() - 2 || std::ranges::any_of(operands, [&](const Value* operand) {
             return covers(operand->shape()[axis], mask->shape()[axis]);
           });
  };

  if (is_filled_with(mask, 0.0) || is_filled_with(mask, -0.0)) {
    for (int64_t axis = 0; axis < mask->rank(); ++axis) {
      if (!is_implied(axis)) return nullptr;
    }
  } else if (const Node* before = made_by(mask, Op::broadcast)) {
    Value* small = before->input(0);
    Shape shape = mask->shape();
    for (int64_t axis = 0; axis < mask->rank(); ++axis) {
      if (is_implied(axis)) shape[axis] = small->rank() == 0 ? 1 : small->shape()[axis];
    }
    if (shape == mask->shape()) return nullptr;
    builder.absorb(before);
    operands.push_back(builder.broadcast(small, shape));
  } else {
    return nullptr;
  }
  return builder.add(Op::attention, operands, node->attributes());
}

Value* simplify(Builder& builder, const Node* node) {
  switch (node->op()) {
    // Adding +0 is not idle: it turns -0 into +0.
    case Op::add: return drop_neutral_operand(builder, node, is_float(node->output()->dtype()) ? -0.0 : 0.0);
    case Op::sub:
    case Op::logical_or:
    case Op::logical_xor: return drop_neutral_operand(builder, node, 0);
    case Op::mul:
    case Op::div:
    case Op::logical_and: return drop_neutral_operand(builder, node, 1);
    case Op::neg:
    case Op::logical_not: return cancel_involution(node);
    case Op::pow: return simplify_power(builder, node);
    case Op::min:
    case Op::max: return extremum_to_clamp(builder, node);
    case Op::clamp: return simplify_clamp(builder, node);
    case Op::cast: return simplify_cast(builder, node);
    case Op::select: return simplify_select(builder, node);
    case Op::slice: return simplify_slice(builder, node);
    case Op::concat: return simplify_concat(builder, node);
    case Op::broadcast: return simplify_broadcast(builder, node);
    case Op::pad:
    case Op::reduce: return node->input(0)->shape() == node->output()->shape() ? node->input(0) : nullptr;
    case Op::attention: return simplify_mask(builder, node);
    default: return nullptr;
  }
}

}  // namespace

bool simplify_algebra(Graph& graph) {
  return replace_nodes(graph, [](Builder& builder, Node* node) {
    Value* simpler = simplify(builder, node);
    return simpler == nullptr && is_elementwise(node->op()) ? sink_broadcasts(builder, node) : simpler;
  });
}

}  // namespace sprat::passes
