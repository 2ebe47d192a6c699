#include "passes/rank/conversion.h"

#include <algorithm>
#include <span>

#include "passes/axis_map.h"
#include "passes/match.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Scales are repeated along an axis that has swallowed theirs, up to about the widest layer's channels.
constexpr int64_t kMaxRepeatedScales = 1 << 14;

/// The axes along which the scale or the zero point varies.
Ints varying_axes(const Node* node) {
  Ints axes;
  for (int64_t axis = 0; axis < node->output()->rank(); ++axis) {
    const auto varies = [&](const Value* operand) {
      return operand->rank() > 0 && operand->shape()[axis] != 1;
    };
    if (varies(node->input(1)) || varies(node->input(2))) axes.push_back(axis);
  }
  return axes;
}

struct ScalePlace {
  int64_t axis = 0;
  /// That axis in three parts, of which the scales lie along the second.
  Shape parts;
};

std::optional<ScalePlace> place_scales(const AxisSpan& along, const Shape& shape) {
  if (const auto axis = along.axis_in(shape)) return ScalePlace{*axis, {1, along.size, 1}};
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisSpan wider = AxisSpan::of(shape, axis);
    const auto before = exact_quotient(along.outer, wider.outer);
    const auto after = exact_quotient(along.inner, wider.inner);
    if (!before || !after || !provably_at_most(wider.size, kMaxRepeatedScales)) continue;
    const Shape parts = {*before, along.size, *after};
    if (is_static(parts) && element_count(parts) == wider.size) return ScalePlace{axis, parts};
  }
  return std::nullopt;
}

Value* laid_out(Builder& builder, Value* numbers, const ScalePlace& place, int64_t rank) {
  if (numbers->rank() == 0) return numbers;
  Shape shape(rank, 1);
  shape[place.axis] = element_count(place.parts);
  if (shape[place.axis] != place.parts[1]) {
    numbers = builder.broadcast(reshaped(builder, numbers, {1, place.parts[1], 1}), place.parts);
  }
  return reshaped(builder, numbers, shape);
}

}  // namespace

AxisSpan AxisSpan::of(const Shape& shape, int64_t axis) {
  const std::span<const Dim> sizes = shape;
  return {element_count(sizes.first(axis)), shape[axis], element_count(sizes.subspan(axis + 1))};
}

std::optional<int64_t> AxisSpan::axis_in(const Shape& shape) const {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != size) continue;
    const AxisSpan other = of(shape, axis);
    if (other.outer == outer && other.inner == inner) return axis;
  }
  return std::nullopt;
}

bool is_conversion(const Node* node) {
  if (node == nullptr || (node->op() != Op::quantize && node->op() != Op::dequantize)) return false;
  const Value* x = node->input(0);
  const Ints axes = varying_axes(node);
  if (x->rank() != node->output()->rank() || axes.size() > 1) return false;
  const auto matches_data = [&](const Value* operand) {
    return operand->rank() == 0 || operand->shape()[axes[0]] == 1 ||
           operand->shape()[axes[0]] == x->shape()[axes[0]];
  };
  return axes.empty() || (matches_data(node->input(1)) && matches_data(node->input(2)));
}

std::optional<int64_t> scaled_axis(const Node* node) {
  const Ints axes = varying_axes(node);
  return axes.empty() ? std::nullopt : std::optional(axes[0]);
}

Value* reshaped(Builder builder, Value* x, const Shape& shape) {
  if (x->shape() == shape) return x;
  if (const Node* before = made_by(x, Op::reshape)) {
    builder.absorb(before);
    x = before->input(0);
  }
  // A symbolic shape takes a node, which would keep the constant in its old rank.
  if (x->constant() != nullptr && !is_static(shape)) x = builder.reshape(x, {x->constant()->size()});
  return builder.reshape(x, shape);
}

Value* convert(Builder& builder, Value* x, const Conversion& conversion, const Shape& shape) {
  Shape working = shape;
  ScalePlace place;
  if (const auto& along = conversion.along) {
    if (auto found = place_scales(*along, shape)) {
      place = std::move(*found);
    } else {
      working = {along->outer, along->size, along->inner};
      place = {1, {1, along->size, 1}};
    }
  }
  Value* result =
      builder.add(conversion.op, {reshaped(builder, x, working),
                                  laid_out(builder, conversion.scale, place, std::ssize(working)),
                                  laid_out(builder, conversion.zero_point, place, std::ssize(working))});
  result->producer()->origin = conversion.origin;
  return result;
}

}  // namespace sprat::passes
