// Resizing, an axis at a time: each result is a weighted sum of a few gathered neighbours. The places and
// weights are tensor arithmetic, which folds away where the sizes are static.
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::Shape;
using ir::Value;

struct Method {
  std::string_view mode;
  std::string_view coordinates = "asymmetric";
  std::string_view rounding = "by_direction";
  float cubic_coefficient = 0;
  bool exclude_outside = false;
  bool antialias = false;
  /// For tf_crop_and_resize, the value of a place outside the input.
  float outside = 0;
};

struct AxisChange {
  int64_t axis;
  Dim from;
  Dim to;
  /// A float32 of rank 0. It may be more than to / from, which is rounded down.
  Term scale;
  /// The scale stands for exactly to / from.
  bool is_ratio = false;
  /// For tf_crop_and_resize, where the result starts and ends, as float32 fractions of the input.
  Value* crop_start = nullptr;
  Value* crop_end = nullptr;
};

Term float_of(NodeContext& node, const Dim& size) { return {node, node.number(size, DType::f32)}; }

// For each place of the result along the axis, the place in the input that it lies at.
Term source_places(NodeContext& node, const Method& method, const AxisChange& change, int64_t rank) {
  const Term places = Term(node, node.iota(change.to, change.axis, rank)).cast(DType::f32);
  // Dividing by a rounded scale could tip a place that lies exactly between two pixels the wrong way.
  const bool has_ties = change.is_ratio && method.mode == "nearest" && method.rounding.starts_with("round");
  const auto unscaled = [&](Term x) {
    return has_ties ? x * float_of(node, change.from) / float_of(node, change.to) : x / change.scale;
  };
  if (change.crop_start) {
    const Term last = float_of(node, change.from - 1);
    const Term span = places.with(change.crop_end) - places.with(change.crop_start);
    // A single place lies in the middle.
    const Term steps = places + float_of(node, node.tracker().is_less(change.to, 2)) * 0.5;
    return places.with(change.crop_start) * last +
           steps * span * last / float_of(node, ir::max(change.to - 1, 1));
  }
  if (method.coordinates == "asymmetric") return unscaled(places);
  if (method.coordinates == "tf_half_pixel_for_nn") return unscaled(places + 0.5);
  if (method.coordinates == "align_corners") {
    return places * float_of(node, change.from - 1) / float_of(node, ir::max(change.to - 1, 1));
  }
  const Term centred = unscaled(places + 0.5) - 0.5;
  if (method.coordinates == "pytorch_half_pixel") {
    return centred * float_of(node, node.tracker().is_less(1, change.to));
  }
  if (method.coordinates == "half_pixel_symmetric" && !has_ties) {
    const Term from = float_of(node, change.from);
    return from * 0.5 * (1 - float_of(node, change.to) / (change.scale * from)) + centred;
  }
  return centred;
}

Term rounded(Term places, std::string_view rounding, Term scale) {
  if (rounding == "round_prefer_floor") return (places - 0.5).map(Op::ceil);
  if (rounding == "round_prefer_ceil") return (places + 0.5).map(Op::floor);
  if (rounding == "floor") return places.map(Op::floor);
  if (rounding == "ceil") return places.map(Op::ceil);
  return less(scale, scale.like(1)).select(places.map(Op::ceil), places.map(Op::floor));
}

Term clamped_to_axis(NodeContext& node, Term places, const AxisChange& change) {
  return places.map(Op::min, float_of(node, change.from - 1)).map(Op::max, places.like(0));
}

Term gather_at(NodeContext& node, Term x, Term places, const AxisChange& change) {
  const Term indices = clamped_to_axis(node, places, change).cast(DType::i64).reshape({change.to});
  return x.with(node.add(Op::gather, {x, indices}, ir::AxisAttrs{change.axis}));
}

Term weight_at(Term distance, const Method& method) {
  if (method.mode == "linear") return (1 - distance).clamp(0, 1);
  const double a = method.cubic_coefficient;
  const Term near = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Term far = (((distance - 5) * distance + 8) * distance - 4) * a;
  return less_equal(distance, near.like(1))
      .select(near, less(distance, near.like(2)).select(far, near.like(0)));
}

Term weight_of_neighbour(NodeContext& node, Term neighbour, Term distance, const Method& method,
                         const AxisChange& change) {
  const Term weight = weight_at(distance, method);
  if (!method.exclude_outside) return weight;
  return equal(neighbour, clamped_to_axis(node, neighbour, change)).select(weight, weight.like(0));
}

// The more it shrinks the more neighbours it takes, so they are an axis, in front of the one that is resized.
Term antialiased(NodeContext& node, Term x, Term places, const Method& method, const AxisChange& change) {
  // Only an empty result has a smaller scale.
  const Term least_scale = 0.25 / float_of(node, ir::max(change.from, 1));
  const Term sharpness = change.scale.map(Op::max, least_scale).map(Op::min, places.like(1));
  const Term reach = ((method.mode == "linear" ? 1 : 2) / sharpness).map(Op::ceil);
  const Dim a_side = ir::max(node.dim_of(reach.cast(DType::i64), "the reach of antialias"), 1);

  places = places.with(unsqueeze(node, places, {change.axis}));
  const Term offsets = places.with(node.iota(2 * a_side, change.axis, places->rank())).cast(DType::f32) -
                       float_of(node, a_side - 1);
  const Term neighbours = places.map(Op::floor) + offsets;
  const Term weights =
      weight_of_neighbour(node, neighbours, (neighbours - places).map(Op::abs) * sharpness, method, change);
  const Term shares = weights / weights.reduce(ir::ReduceKind::sum, {change.axis});
  const Term indices =
      clamped_to_axis(node, neighbours, change).cast(DType::i64).reshape({2 * a_side, change.to});
  const Term parts =
      x.with(node.add(Op::gather, {x, indices}, ir::AxisAttrs{change.axis})) * shares.cast(x->dtype());
  return x.with(squeeze(node, parts.reduce(ir::ReduceKind::sum, {change.axis}), {change.axis}));
}

Term interpolate(NodeContext& node, Term x, Term places, const Method& method, const AxisChange& change) {
  if (method.antialias) return antialiased(node, x, places, method, change);
  const int neighbours_a_side = method.mode == "linear" ? 1 : 2;
  const Term below = places.map(Op::floor);
  std::vector<std::pair<Term, Term>> neighbours;
  Term total = places.like(0);
  for (int offset = 1 - neighbours_a_side; offset <= neighbours_a_side; ++offset) {
    const Term neighbour = below + offset;
    const Term weight =
        weight_of_neighbour(node, neighbour, (neighbour - places).map(Op::abs), method, change);
    total = total + weight;
    neighbours.emplace_back(neighbour, weight);
  }

  std::optional<Term> sum;
  for (const auto& [neighbour, weight] : neighbours) {
    const Term share = method.exclude_outside ? weight / total : weight;
    const Term part = gather_at(node, x, neighbour, change) * share.cast(x->dtype());
    sum = sum ? *sum + part : part;
  }
  return sum.value();
}

bool changes_nothing(const AxisChange& change) {
  const auto is = [](const Value* value, double number) {
    return value->constant() && value->constant()->number_at(0) == number;
  };
  return change.from == change.to && is(change.scale, 1) &&
         (!change.crop_start || (is(change.crop_start, 0) && is(change.crop_end, 1)));
}

Value* resize_axes(NodeContext& node, const Method& method, const std::vector<AxisChange>& changes) {
  const Term input(node, node.input(0));
  const bool is_nearest = method.mode == "nearest";
  const bool rounds = !is_nearest && !is_float(input->dtype());
  Term x = rounds       ? input.cast(size_of(input->dtype()) < 4 ? DType::f32 : DType::f64)
           : is_nearest ? input
                        : input.widened();
  Value* is_inside = nullptr;
  // The last axis first: its gathers move single elements, and growing leaves the fewest for them.
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (changes_nothing(*change)) continue;
    const Term places = source_places(node, method, *change, x->rank());
    x = is_nearest ? gather_at(node, x, rounded(places, method.rounding, change->scale), *change)
                   : interpolate(node, x, places, method, *change);
    if (!change->crop_start) continue;
    const Term is_on_axis = equal(places, clamped_to_axis(node, places, *change));
    is_inside = is_inside ? is_on_axis.map(Op::logical_and, is_inside) : is_on_axis;
  }
  if (is_inside) x = x.with(is_inside).select(x, x.like(method.outside));
  return (rounds ? x.map(Op::round) : x).cast(input->dtype());
}

void add_crops(NodeContext& node, std::vector<AxisChange>& changes) {
  const int64_t count = std::ssize(changes);
  Value* roi = node.cast(with_shape(node, node.as_setting(node.input(1)), {2 * count}, "roi"), DType::f32);
  for (int64_t i = 0; i < count; ++i) {
    changes[i].crop_start = node.reshape(node.slice(roi, 0, i, 1), {});
    changes[i].crop_end = node.reshape(node.slice(roi, 0, count + i, 1), {});
  }
}

Dim scaled_size(NodeContext& node, const Dim& size, Term scale, double rounding) {
  if (scale->constant() && !(scale->constant()->number_at(0) > 0)) {
    fail(ErrorCode::invalid_model, "a scale is ", scale->constant()->number_at(0), ", but must be positive");
  }
  const Term scaled = (float_of(node, size) * scale + rounding).map(Op::floor).cast(DType::i64);
  Dim result = node.dim_of(scaled, "a scaled size");
  node.require_size(result, "the result");
  return result;
}

std::vector<AxisChange> changes_by_scales(NodeContext& node, const Ints& axes, Value* scales) {
  node.require(ir::Relation::equal, ir::element_count(scales->shape()), std::ssize(axes),
               "there are {} scales for {} axes");
  scales = node.cast(node.reshape(node.as_setting(scales), {std::ssize(axes)}), DType::f32);
  std::vector<AxisChange> changes;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Dim from = node.input(0)->shape()[axes[i]];
    const Term scale = Term(node, node.slice(scales, 0, i, 1)).reshape({});
    changes.push_back({axes[i], from, scaled_size(node, from, scale, 0), scale});
  }
  return changes;
}

std::vector<AxisChange> changes_by_sizes(NodeContext& node, const Ints& axes, Value* sizes_input) {
  const Shape sizes = node.sizes_of(sizes_input, "the sizes");
  expect_length("sizes", sizes.size(), std::ssize(axes));
  std::vector<AxisChange> changes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim from = node.input(0)->shape()[axes[i]];
    const Term scale = from == sizes[i] ? float_of(node, 1) : float_of(node, sizes[i]) / float_of(node, from);
    changes.push_back({axes[i], from, sizes[i], scale, true});
  }

  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || changes.empty()) return changes;
  Term scale = changes[0].scale;
  for (const AxisChange& change : changes)
    scale = scale.map(policy == "not_larger" ? Op::min : Op::max, change.scale);
  for (AxisChange& change : changes) {
    change.scale = scale;
    change.is_ratio = false;
    change.to = scaled_size(node, change.from, scale, 0.5);
  }
  return changes;
}

// Upsample, and Resize in opset 10.
Value* upsample(NodeContext& node) {
  Method method{.mode = node.choice("mode", {"nearest", "linear", "bilinear"})};
  if (method.mode == "bilinear") method.mode = "linear";
  const std::optional<std::vector<float>> stated = node.reals("scales");
  Value* scales = stated ? node.constant(ir::Tensor::of({std::ssize(*stated)}, *stated)) : node.input(1);
  return resize_axes(node, method, changes_by_scales(node, axis_range(0, node.input(0)->rank()), scales));
}

Value* resize(NodeContext& node) {
  if (node.opset() < 11 && node.input_count() <= 2) return upsample(node);
  const Method method{
      .mode = node.choice("mode", {"nearest", "linear", "cubic"}),
      .coordinates = node.choice("coordinate_transformation_mode",
                                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                  "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .rounding = node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_coefficient = node.real("cubic_coeff_a", -0.75F),
      .exclude_outside = node.flag("exclude_outside"),
      .antialias = node.flag("antialias"),
      .outside = node.real("extrapolation_value", 0),
  };
  const int64_t rank = node.input(0)->rank();
  const Ints axes = checked_axes(node.integers("axes").value_or(axis_range(0, rank)), rank);

  // An empty tensor stands for an absent input.
  const auto given = [&](size_t index) {
    Value* list = node.optional_input(index);
    return list && ir::element_count(list->shape()) != 0 ? list : nullptr;
  };
  if (!given(2) == !given(3)) fail(ErrorCode::invalid_model, "it needs either scales or sizes");
  node.ignore("keep_aspect_ratio_policy");  // Unless there are sizes.
  std::vector<AxisChange> changes =
      given(3) ? changes_by_sizes(node, axes, given(3)) : changes_by_scales(node, axes, given(2));
  if (method.coordinates == "tf_crop_and_resize") add_crops(node, changes);
  return resize_axes(node, method, changes);
}

constexpr Operator kResizeOperators[] = {
    {"Resize", 4, resize},
    {"Upsample", 2, upsample},
};

}  // namespace

Family resize_operators() { return kResizeOperators; }

}  // namespace sprat::onnx
