// Operators that read pictures at computed places.
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/vision/sampler.h"
#include "onnx/operators/windows.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Shape;
using ir::Value;

// Each is a few dozen nodes.
constexpr int64_t kMostDeformedTaps = 512;

Term float_input(NodeContext& node, Value* x, std::string_view what) {
  if (!is_float(x->dtype()))
    fail(ErrorCode::invalid_model, what, " must be of a float type, not ", x->dtype());
  return Term(node, x).widened();
}

Value* grid_sample(NodeContext& node) {
  const Term x(node, node.input_of_rank(0, 3));
  const int64_t axes = x->rank() - 2;
  Shape shape = node.input_of_rank(1, x->rank(), x->rank())->shape();
  shape.front() = x->shape()[0];
  shape.back() = axes;
  const Term grid = float_input(node, with_shape(node, node.input(1), shape, "the grid"), "the grid");
  shape.pop_back();
  const Dim count = ir::element_count(std::span(shape).subspan(1));
  shape.insert(shape.begin() + 1, x->shape()[1]);

  std::string_view mode = node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const bool aligns_corners = node.flag("align_corners");
  Value* by_axis = node.transpose(grid.reshape({shape[0], count, axes}), {2, 0, 1});
  std::vector<Term> places;
  for (int64_t axis = 0; axis < axes; ++axis) {
    // The grid lists the last axis first.
    const Term unit = grid.with(squeeze(node, node.slice(by_axis, 0, axes - 1 - axis, 1), {0})) + 1;
    const Term size = grid.with(node.number(x->shape()[2 + axis], grid->dtype()));
    places.push_back(aligns_corners ? unit * 0.5 * (size - 1) : (unit * size - 1) * 0.5);
  }
  const Term data = mode == "nearest" ? x : is_float(x->dtype()) ? x.widened() : x.cast(DType::f64);
  const Sampler sampler(node, data, mode, node.choice("padding_mode", {"zeros", "border", "reflection"}),
                        aligns_corners);
  return sampler.at(places).reshape(shape).cast(x->dtype());
}

Value* affine_grid(NodeContext& node) {
  const Shape size = node.sizes_of(node.input(1), "the size");
  if (size.size() != 4 && size.size() != 5)
    fail(ErrorCode::invalid_model, "the size has ", size.size(), " entries, but needs 4 or 5");
  const int64_t axes = std::ssize(size) - 2;
  const Term theta =
      float_input(node, with_shape(node, node.input(0), {size[0], axes, axes + 1}, "theta"), "theta");
  Shape column_shape(axes + 2, 1);
  column_shape.front() = size[0];
  column_shape.back() = axes;
  const auto column = [&](int64_t index) {
    return theta.with(node.slice(theta, 2, index, 1)).reshape(column_shape);
  };
  const auto number = [&](const Dim& value) { return theta.with(node.number(value, theta->dtype())); };

  Term grid = column(axes);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Dim& length = size[2 + axis];
    const Term twice = theta.with(node.iota(length, 1 + axis, axes + 2)).cast(theta->dtype()) * 2;
    const Term unit =
        node.flag("align_corners") ? twice / number(ir::max(length - 1, 1)) : (twice + 1) / number(length);
    grid = grid + (unit - 1) * column(axes - 1 - axis);
  }
  return grid.cast(node.input(0)->dtype());
}

// One tap of the window at a time, so that no more than a few copies of the input are ever held.
Value* deform_conv(NodeContext& node) {
  const Term x = float_input(node, node.input_of_rank(0, 3), "the input");
  const int64_t axes = x->rank() - 2;
  Value* weight = node.cast(node.input_of_rank(1, x->rank(), x->rank()), x->dtype());
  const Shape window = window_of_weight(node, weight);
  const int64_t taps = node.known(ir::element_count(window), "the size of the window");
  if (taps < 1 || taps > kMostDeformedTaps)
    fail(ErrorCode::unsupported, "its window has ", taps, " elements, but must have from 1 to ",
         kMostDeformedTaps);
  const Ints strides = per_axis(node, "strides", axes, 1);
  const Ints dilations = per_axis(node, "dilations", axes, 1);
  const Ints pads = per_axis(node, "pads", 2 * axes, 0);
  const int64_t groups = node.positive("group", 1);
  const int64_t offset_groups = node.positive("offset_group", 1);
  const Dim batch = x->shape()[0];
  const Dim channels = x->shape()[1];
  node.require(ir::Relation::equal, ir::floor_mod(channels, offset_groups), 0,
               "dividing the channels by offset_group leaves {} over, not {}");

  Shape sizes;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Dim slack =
        x->shape()[2 + axis] + pads[axis] + pads[axes + axis] - (window[axis] - 1) * dilations[axis] - 1;
    node.require(ir::Relation::at_most, 0, slack,
                 "the padded input needs {} or more elements beyond the window, not {}");
    sizes.push_back(ir::floor_div(slack, strides[axis]) + 1);
  }
  const auto picture_shape = [&](const Dim& items, const Dim& planes) {
    Shape shape = {items, planes};
    shape.insert(shape.end(), sizes.begin(), sizes.end());
    return shape;
  };
  const Dim items = batch * offset_groups;
  const Dim count = ir::element_count(sizes);
  const auto by_group = [&](size_t index, int64_t planes, std::string_view what) {
    Value* given =
        with_shape(node, node.input(index), picture_shape(batch, Dim(planes) * offset_groups), what);
    return node.reshape(node.cast(given, x->dtype()), picture_shape(items, planes));
  };
  Value* offsets = by_group(2, taps * axes, "the offset");
  Value* mask = node.optional_input(4) ? by_group(4, taps, "the mask") : nullptr;
  Shape grouped = x->shape();
  grouped[0] = items;
  grouped[1] = ir::floor_div(channels, offset_groups);
  const Sampler sampler(node, x.reshape(grouped), "linear", "zeros");
  weight = node.reshape(weight, {weight->shape()[0], weight->shape()[1], taps});

  std::optional<Term> sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    std::vector<Term> places;
    for (int64_t axis = 0; axis < axes; ++axis) {
      const Dim step = ir::floor_mod(
          ir::floor_div(tap, ir::element_count(std::span(window).subspan(axis + 1))), window[axis]);
      const Term start =
          Term(node, node.iota(sizes[axis], 2 + axis, x->rank())) * static_cast<double>(strides[axis]);
      const Term regular =
          (start + start.with(node.number(step * dilations[axis] - pads[axis]))).cast(x->dtype());
      places.push_back(
          (regular + x.with(node.slice(offsets, 1, tap * axes + axis, 1))).reshape({items, count}));
    }
    Term samples = sampler.at(places);
    if (mask) samples = samples * x.with(node.slice(mask, 1, tap, 1)).reshape({items, 1, count});
    std::vector<Value*> operands = {samples.reshape({batch, channels, count}), node.slice(weight, 2, tap, 1)};
    if (tap == 0 && node.optional_input(3)) operands.push_back(node.cast(node.input(3), x->dtype()));
    const Term part =
        x.with(node.add(Op::conv, std::move(operands), ir::ConvAttrs{{1}, {1}, {0}, {0}, groups}));
    sum = sum ? *sum + part : part;
  }
  return sum.value().reshape(picture_shape(batch, weight->shape()[0])).cast(node.input(0)->dtype());
}

constexpr Operator kWarpingOperators[] = {
    {"AffineGrid", 2, affine_grid},
    {"DeformConv", 5, deform_conv},
    {"GridSample", 2, grid_sample},
};

}  // namespace

Family warping_operators() { return kWarpingOperators; }

}  // namespace sprat::onnx
