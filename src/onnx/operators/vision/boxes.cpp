// Operators on the boxes of object detection.
#include "onnx/operators/axes.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"
#include "onnx/operators/windows.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Op;
using ir::Value;

// As in the host's loop, which has room for no more.
constexpr int64_t kMostSamplingRatio = 1024;

// The host's numbers.
enum class RegionMode : uint8_t { mean_of_samples, greatest_share, greatest_pixel };

Value* least_corner_first(NodeContext& node, Value* boxes) {
  const Term first(node, node.slice(boxes, 2, 0, 2));
  const Term second(node, node.slice(boxes, 2, 2, 2));
  const int64_t form = node.integer("center_point_box", 0);
  if (form != 0 && form != 1)
    fail(ErrorCode::invalid_model, "center_point_box is ", form, ", but must be 0 or 1");
  if (form == 1) return node.add(Op::concat, {first - second * 0.5, first + second * 0.5}, ir::AxisAttrs{2});
  return node.add(Op::concat, {first.map(Op::min, second), first.map(Op::max, second)}, ir::AxisAttrs{2});
}

Value* non_max_suppression(NodeContext& node) {
  Value* scores = node.cast(node.input_of_rank(1, 3, 3), DType::f32);
  const ir::Shape& shape = scores->shape();
  Value* boxes =
      node.cast(with_shape(node, node.input(0), {shape[0], shape[2], 4}, "the list of boxes"), DType::f32);
  // An empty tensor stands for an absent input.
  const auto is_given = [&](size_t index) {
    return node.optional_input(index) && ir::element_count(node.input(index)->shape()) != 0;
  };
  const auto setting = [&](size_t index, DType dtype) {
    return is_given(index) ? node.cast(node.reshape(node.input(index), {}), dtype) : node.scalar(dtype, 0);
  };
  Value* most = setting(2, DType::i64);
  // Exporters write the greatest integer for no limit, which no arithmetic on sizes could take.
  const Dim room = most->constant() && most->constant()->integer_at(0) < INT32_MAX
                       ? ir::min(std::max<int64_t>(most->constant()->integer_at(0), 0), shape[2])
                       : shape[2];
  Value* list = node.call(
      {"suppress_boxes", DType::i64, {1 + shape[0] * shape[1] * room}, {is_given(4)}},
      {least_corner_first(node, boxes), scores, most, setting(3, DType::f32), setting(4, DType::f32)});
  const Dim count = read_size(node, node.reshape(node.slice(list, 0, 0, 1), {}));
  const Term flat = Term(node, node.slice(list, 0, 1, count)).reshape({count, 1});
  const Term strides(node, node.dims({3}, {shape[1] * shape[2], shape[2], 1}));
  return (flat / strides).map(Op::floor_mod, node.dims({3}, shape));
}

// Along one axis, where each bin of each region takes its samples.
struct BinSamples {
  Term first;
  Term step;
  Term count;
};

Value* pool_regions(NodeContext& node, Value* pictures, const std::vector<BinSamples>& axes,
                    RegionMode mode) {
  const Term x = Term(node, node.input(0)).widened();
  if (!is_float(x->dtype())) fail(ErrorCode::invalid_model, "its input must be a float, not ", x->dtype());
  // With the channels last, the places and weights of a bin are worked out once for all of them.
  std::vector<Value*> operands = {move_axis(node, x, 1, 3), indices_below(node, pictures, x->shape()[0])};
  ir::Shape shape = pictures->shape();
  for (const auto& [first, step, count] : axes) {
    const auto column = [&, &sizes = first->shape()](Term part) {
      return unsqueeze(node, node.broadcast(part, sizes), {2});
    };
    operands.push_back(node.cast(
        node.add(Op::concat, {column(first), column(step), column(count)}, ir::AxisAttrs{2}), DType::f64));
    shape.push_back(first->shape()[1]);
  }
  shape.push_back(x->shape()[1]);
  Value* y =
      node.call({"pool_regions", x->dtype(), shape, {static_cast<int64_t>(mode)}}, std::move(operands));
  return node.cast(move_axis(node, y, 3, 1), node.input(0)->dtype());
}

Term regions_input(NodeContext& node, int64_t columns) {
  const Dim count = node.input_of_rank(1, 2, 2)->shape()[0];
  const DType dtype = node.input_of_rank(0, 4, 4)->dtype() == DType::f64 ? DType::f64 : DType::f32;
  return Term(node, with_shape(node, node.input(1), {count, columns}, "the list of regions")).cast(dtype);
}

Value* roi_align(NodeContext& node) {
  const Term regions = regions_input(node, 4) * node.real("spatial_scale", 1);
  const bool is_centred =
      (node.opset() >= 16 || node.has("coordinate_transformation_mode")) &&
      node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t ratio = node.integer("sampling_ratio", 0);
  if (ratio < 0 || ratio > kMostSamplingRatio)
    fail(ErrorCode::invalid_model, "sampling_ratio is ", ratio, ", but must be from 0 to ",
         kMostSamplingRatio);
  const auto along = [&](int64_t column, int64_t bins) -> BinSamples {
    const Term start = regions.with(node.slice(regions, 1, column, 1)) - (is_centred ? 0.5 : 0);
    const Term size = regions.with(node.slice(regions, 1, column + 2, 1)) - (is_centred ? 0.5 : 0) - start;
    const Term bin = (is_centred ? size : size.map(Op::max, size.like(1))) / static_cast<double>(bins);
    const Term count = ratio > 0 ? bin.like(static_cast<double>(ratio)) : bin.map(Op::ceil);
    const Term step = bin / count;
    return {start + bin.with(node.iota(bins, 1, 2)).cast(bin->dtype()) * bin + step * 0.5, step, count};
  };
  Value* pictures = with_shape(node, node.input(2), {regions->shape()[0]}, "batch_indices");
  const bool is_mean = node.choice("mode", {"avg", "max"}) == "avg";
  return pool_regions(
      node, pictures,
      {along(1, node.positive("output_height", 1)), along(0, node.positive("output_width", 1))},
      is_mean ? RegionMode::mean_of_samples : RegionMode::greatest_share);
}

Value* max_roi_pool(NodeContext& node) {
  const Term regions = regions_input(node, 5);
  const ir::Ints bins = required_per_axis(node, "pooled_shape", 2);
  const auto corner = [&](int64_t column) {
    const Term place = regions.with(node.slice(regions, 1, column, 1)) * node.real("spatial_scale", 1);
    return place.map(Op::sign) * (place.map(Op::abs) + 0.5).map(Op::floor);  // Ties go away from zero.
  };
  const auto along = [&](int64_t column, int64_t count) -> BinSamples {
    const Term start = corner(column);
    const Term bin =
        (corner(column + 2) - start + 1).map(Op::max, start.like(1)) / static_cast<double>(count);
    const Term index = bin.with(node.iota(count, 1, 2)).cast(bin->dtype());
    const Term first = (index * bin).map(Op::floor);
    return {first + start, bin.like(1), ((index + 1) * bin).map(Op::ceil) - first};
  };
  Value* pictures = node.cast(squeeze(node, node.slice(regions, 1, 0, 1), {1}), DType::i64);
  return pool_regions(node, pictures, {along(2, bins[0]), along(1, bins[1])}, RegionMode::greatest_pixel);
}

constexpr Operator kBoxOperators[] = {
    {"MaxRoiPool", 2, max_roi_pool},
    {"NonMaxSuppression", 5, non_max_suppression},
    {"RoiAlign", 3, roi_align},
};

}  // namespace

Family box_operators() { return kBoxOperators; }

}  // namespace sprat::onnx
