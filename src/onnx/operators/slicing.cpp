// Operators that cut, join and pad tensors.
#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Shape;
using ir::Value;

// Exporters write "to the end" as this or any larger number.
constexpr int64_t kBeyondAnyAxis = INT32_MAX;

// Counts a negative index from the end, and clamps it to [lowest, highest], which lie within [-1, size].
Dim clamped_index(const SizeTracker& tracker, const Dim& index, const Dim& size, int64_t lowest,
                  const Dim& highest) {
  if (index.is_constant() && !size.is_constant()) {
    if (index.value() >= kBeyondAnyAxis) return highest;
    if (index.value() <= -kBeyondAnyAxis) return lowest;
  }
  Dim place = index + tracker.is_negative(index) * size;
  if (!tracker.never_negative(place)) place = ir::max(place, lowest);
  return place == 0 && highest == size ? place : ir::min(place, highest);
}

struct Span {
  Dim start;
  Dim length;
};

Span span_of(const SizeTracker& tracker, const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  const Dim highest = step > 0 ? size : size - 1;
  const Dim first = clamped_index(tracker, start, size, 0, highest);
  const Dim limit = clamped_index(tracker, end, size, step > 0 ? 0 : -1, highest);
  const Dim distance = step > 0 ? limit - first : first - limit;
  const Dim length = ir::ceil_div(tracker.never_negative(distance) ? distance : ir::max(distance, 0),
                                  step > 0 ? step : -step);
  if (length == 0) return {0, 0};
  return {step > 0 ? first : ir::max(first, 0), length};
}

Value* slice(NodeContext& node) {
  Value* x = node.input(0);
  const std::optional<Ints> listed = node.integers_or_input("axes", 3);
  const std::optional<Ints> given_steps = node.integers_or_input("steps", 4);
  const std::optional<Shape> starts = node.dims_or_input("starts", 1);
  const std::optional<Shape> ends = node.dims_or_input("ends", 2);
  if (!starts || !ends) fail(ErrorCode::invalid_model, "it needs both starts and ends");
  const int64_t count = std::ssize(*starts);
  const Ints axes = checked_axes(listed.value_or(axis_range(0, count)), x->rank());
  const Ints steps = given_steps.value_or(Ints(count, 1));
  expect_length("ends", ends->size(), count);
  expect_length("axes", axes.size(), count);
  expect_length("steps", steps.size(), count);

  const ir::SliceAttrs whole{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  ir::SliceAttrs attrs = whole;
  for (int64_t i = 0; i < count; ++i) {
    if (steps[i] == 0) fail(ErrorCode::invalid_model, "a step is 0");
    const int64_t axis = axes[i];
    const int64_t step = std::clamp(steps[i], -kBeyondAnyAxis, kBeyondAnyAxis);
    const Span span = span_of(node.tracker(), x->shape()[axis], (*starts)[i], (*ends)[i], step);
    attrs.starts[axis] = span.start;
    attrs.sizes[axis] = span.length;
    attrs.steps[axis] = span.length == 0 || span.length == 1 ? 1 : step;
  }
  return attrs == whole ? x : node.add(Op::slice, {x}, std::move(attrs));
}

// All of one size, but for a shorter last one where `may_be_uneven`.
Shape equal_parts(const Dim& size, int64_t count, bool may_be_uneven) {
  Shape parts(count, ir::ceil_div(size, count));
  if (may_be_uneven) parts.back() = size - parts[0] * (count - 1);
  return parts;
}

Value* split(NodeContext& node) {
  Value* x = node.input(0);
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank());
  const auto count = static_cast<int64_t>(node.output_count());
  if (count == 0 || node.integer("num_outputs", count) != count) {
    fail(ErrorCode::invalid_model, "it has ", count, " outputs, which is none or not num_outputs");
  }
  std::optional<Shape> sizes = node.dims_or_input("split", 1);
  if (!sizes || sizes->empty()) sizes = equal_parts(x->shape()[axis], count, node.opset() >= 18);
  expect_length("split", sizes->size(), count);
  const std::vector<Value*> parts = split_into(node, x, axis, *sizes);
  for (size_t i = 0; i < parts.size(); ++i) node.set_output(i, parts[i]);
  return nullptr;
}

Value* concat(NodeContext& node) {
  std::vector<Value*> parts = node.inputs();
  // The old exporter starts some lists from an empty vector, whatever the rank of the rest.
  const auto is_empty_vector = [](const Value* part) { return part->shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_empty_vector)) std::erase_if(parts, is_empty_vector);
  const int64_t axis = checked_axis(node.integer("axis"), parts[0]->rank());
  return parts.size() == 1 ? parts[0] : node.add(Op::concat, std::move(parts), ir::AxisAttrs{axis});
}

ir::PadMode pad_mode(NodeContext& node) {
  const std::string_view mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "reflect") return ir::PadMode::reflect;
  if (mode == "edge") return ir::PadMode::edge;
  return mode == "wrap" ? ir::PadMode::wrap : ir::PadMode::constant;
}

Value* pad(NodeContext& node) {
  Value* x = node.input(0);
  const Ints axes =
      checked_axes(node.integers_or_input("axes", 3).value_or(axis_range(0, x->rank())), x->rank());
  const std::optional<Shape> pads = node.dims_or_input("pads", 1);
  if (!pads) fail(ErrorCode::invalid_model, "it has no pads");
  expect_length("pads", pads->size(), 2 * std::ssize(axes));

  ir::PadAttrs attrs{Shape(x->rank(), 0), Shape(x->rank(), 0), pad_mode(node)};
  for (size_t i = 0; i < axes.size(); ++i) {
    attrs.before[axes[i]] = (*pads)[i];
    attrs.after[axes[i]] = (*pads)[axes.size() + i];
  }
  Value* given = node.optional_input(2);
  Value* fill = given && given->shape() != Shape{0} ? node.reshape(given, {})
                                                    : node.scalar(x->dtype(), node.real("value", 0));
  return pad_or_crop(node, x, fill, std::move(attrs));
}

Value* center_crop_pad(NodeContext& node) {
  Value* x = node.input(0);
  const Ints axes = checked_axes(node.integers("axes").value_or(axis_range(0, x->rank())), x->rank());
  const Shape sizes = node.sizes_of(node.input(1), "the shape");
  expect_length("shape", sizes.size(), std::ssize(axes));
  ir::PadAttrs attrs{Shape(x->rank(), 0), Shape(x->rank(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x->shape()[axes[i]];
    attrs.before[axes[i]] = ir::floor_div(ir::max(growth, 0), 2) - ir::floor_div(ir::max(-growth, 0), 2);
    attrs.after[axes[i]] = growth - attrs.before[axes[i]];
  }
  return pad_or_crop(node, x, node.scalar(x->dtype(), 0), std::move(attrs));
}

constexpr Operator kSlicingOperators[] = {
    {"CenterCropPad", 2, center_crop_pad},
    {"Concat", Operator::kAnyNumber, concat},
    {"Pad", 4, pad},
    {"Slice", 5, slice},
    {"Split", 2, split},
};

}  // namespace

Family slicing_operators() { return kSlicingOperators; }

}  // namespace sprat::onnx
