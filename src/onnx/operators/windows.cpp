// Convolutions and pools.
#include "onnx/operators/windows.h"

#include <algorithm>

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

// How a window moves over the spatial axes.
struct Sweep {
  Sweep(NodeContext& node, Shape window)
      : window(std::move(window)),
        strides(per_axis(node, "strides", rank(), 1)),
        dilations(per_axis(node, "dilations", rank(), 1)),
        auto_pad(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})) {
    if (auto_pad.empty()) auto_pad = "NOTSET";
    const Shape pads = ir::to_shape(per_axis(node, "pads", 2 * rank(), 0));
    if (auto_pad != "NOTSET" && pads != Shape(pads.size(), 0)) {
      fail(ErrorCode::invalid_model, "it has both pads and auto_pad, which exclude each other");
    }
    before.assign(pads.begin(), pads.begin() + rank());
    after.assign(pads.begin() + rank(), pads.end());
  }

  int64_t rank() const { return std::ssize(window); }
  bool keeps_size() const { return auto_pad.starts_with("SAME"); }
  Dim reach(int64_t axis) const { return (window[axis] - 1) * dilations[axis] + 1; }

  void share_padding(int64_t axis, const Dim& total) {
    before[axis] = auto_pad == "SAME_UPPER" ? ir::floor_div(total, 2) : ir::ceil_div(total, 2);
    after[axis] = total - before[axis];
  }

  void apply_auto_pad(const Value* x) {
    for (int64_t axis = 0; keeps_size() && axis < rank(); ++axis) {
      const Dim& size = x->shape()[2 + axis];
      const Dim last_start = (ir::ceil_div(size, strides[axis]) - 1) * strides[axis];
      share_padding(axis, ir::max(last_start + reach(axis) - size, 0));
    }
  }

  Shape window;
  Ints strides;
  Ints dilations;
  std::string_view auto_pad;
  Shape before;
  Shape after;
};

int64_t group_count(NodeContext& node) {
  const int64_t groups = node.integer("group", 1);
  if (groups < 1) fail(ErrorCode::invalid_model, "group is ", groups, ", but must be positive");
  return groups;
}

Value* conv(NodeContext& node) {
  Value* x = node.input_of_rank(0, 3);
  std::vector<Value*> operands = {x, node.input_of_rank(1, x->rank(), x->rank())};
  if (Value* bias = node.optional_input(2)) operands.push_back(bias);
  Sweep sweep(node, window_of_weight(node, operands[1]));
  sweep.apply_auto_pad(x);
  return node.add(
      Op::conv, std::move(operands),
      ir::ConvAttrs{sweep.strides, sweep.dilations, sweep.before, sweep.after, group_count(node)});
}

Value* conv_integer(NodeContext& node) {
  Value* x = node.input_of_rank(0, 3);
  std::vector<Value*> operands = {x, node.input_of_rank(1, x->rank(), x->rank())};
  for (size_t index = 0; index < 2; ++index) {
    Value* zero_point = node.optional_input(index + 2);
    if (!zero_point) zero_point = node.scalar(operands[index]->dtype(), 0);
    operands.push_back(ir::element_count(zero_point->shape()) == 1 ? node.reshape(zero_point, {})
                                                                   : zero_point);
  }
  Sweep sweep(node, window_of_weight(node, operands[1]));
  sweep.apply_auto_pad(x);
  return node.add(
      Op::integer_conv, std::move(operands),
      ir::ConvAttrs{sweep.strides, sweep.dilations, sweep.before, sweep.after, group_count(node)});
}

Value* pad_end(NodeContext& node, Value* x, int64_t axis, const Dim& count) {
  ir::PadAttrs amounts{Shape(x->rank(), 0), Shape(x->rank(), 0)};
  amounts.after[axis] = count;
  return pad_or_crop(node, x, node.scalar(x->dtype(), 0), std::move(amounts));
}

// Puts zeros between the elements along `axis`, so that they lie `step` apart.
Value* spread(NodeContext& node, Value* x, int64_t axis, int64_t step) {
  if (step == 1) return x;
  Shape shape = x->shape();
  shape[axis] = shape[axis] * step;
  return node.reshape(pad_end(node, unsqueeze(node, x, {axis + 1}), axis + 1, step - 1), std::move(shape));
}

// Along an axis, a transposed convolution's result at q * stride + phase is the sum over j of
// x[q - j] * weight[j * stride + phase]. That is an ordinary convolution with an output channel for each
// phase, which spends no work on zeros between the inputs. This gives that convolution's weight.
// Without groups the phases come before the channels, so that channels-last they are in order already.
Value* weight_by_phase(NodeContext& node, Value* weight, const Sweep& sweep, int64_t groups) {
  const Dim inputs = ir::floor_div(weight->shape()[0], groups);
  Shape split = {groups, inputs, weight->shape()[1]};
  Shape merged = {weight->shape()[1] * groups, inputs};
  Ints phase_axes;
  Ints tap_axes;
  for (int64_t axis = 0; axis < sweep.rank(); ++axis) {
    const int64_t stride = sweep.strides[axis];
    const Dim taps = ir::ceil_div(sweep.reach(axis), stride);
    weight = spread(node, weight, 2 + axis, sweep.dilations[axis]);
    weight = pad_end(node, weight, 2 + axis, taps * stride - weight->shape()[2 + axis]);
    tap_axes.push_back(std::ssize(split));
    phase_axes.push_back(std::ssize(split) + 1);
    split.insert(split.end(), {taps, stride});
    merged[0] = merged[0] * stride;
    merged.push_back(taps);
  }
  weight = node.reshape(weight, split);
  for (const int64_t axis : tap_axes) weight = node.slice(weight, axis, split[axis] - 1, split[axis], -1);

  Ints perm = {0, 2};
  perm.insert(groups == 1 ? perm.begin() : perm.end(), phase_axes.begin(), phase_axes.end());
  perm.push_back(1);
  perm.insert(perm.end(), tap_axes.begin(), tap_axes.end());
  return node.reshape(node.transpose(weight, std::move(perm)), std::move(merged));
}

// From [batch, channels * phases, places...] to [batch, channels, places * phases...].
Value* interleave_phases(NodeContext& node, Value* x, const Dim& channels, const Ints& strides,
                         bool phases_first) {
  const int64_t rank = std::ssize(strides);
  Shape split = {x->shape()[0], channels};
  Shape merged = split;
  Ints perm = {0, phases_first ? 1 + rank : 1};
  split.insert(split.end() - (phases_first ? 1 : 0), strides.begin(), strides.end());
  for (int64_t axis = 0; axis < rank; ++axis) {
    split.push_back(x->shape()[2 + axis]);
    merged.push_back(x->shape()[2 + axis] * strides[axis]);
    perm.insert(perm.end(), {2 + rank + axis, (phases_first ? 1 : 2) + axis});
  }
  return node.reshape(node.transpose(node.reshape(x, std::move(split)), std::move(perm)), std::move(merged));
}

// What to add to each side of `full`, a transposed convolution's whole result, to get the stated one.
ir::PadAttrs transposed_margins(NodeContext& node, Sweep sweep, const Value* x, const Value* full) {
  const Ints extra = per_axis(node, "output_padding", sweep.rank(), 0);
  std::optional<Ints> stated = node.integers("output_shape");
  if (stated && std::ssize(*stated) == x->rank()) stated->erase(stated->begin(), stated->begin() + 2);
  if (stated) expect_length("output_shape", stated->size(), sweep.rank());

  ir::PadAttrs margins{Shape(2, 0), Shape(2, 0)};
  for (int64_t axis = 0; axis < sweep.rank(); ++axis) {
    const Dim& input = x->shape()[2 + axis];
    const Dim natural = (input - 1) * sweep.strides[axis] + sweep.reach(axis) + extra[axis];
    Dim size = natural - sweep.before[axis] - sweep.after[axis];
    if (stated || sweep.keeps_size()) {
      size = stated ? Dim((*stated)[axis]) : input * sweep.strides[axis];
      sweep.share_padding(axis, ir::max(natural - size, 0));
    }
    margins.before.push_back(-sweep.before[axis]);
    margins.after.push_back(size + sweep.before[axis] - full->shape()[2 + axis]);
  }
  return margins;
}

Value* conv_transpose(NodeContext& node) {
  Value* x = node.input_of_rank(0, 3, 6);
  Value* weight = node.input_of_rank(1, x->rank(), x->rank());
  const int64_t groups = group_count(node);
  const Dim channels = weight->shape()[1] * groups;
  node.require(ir::Relation::equal, x->shape()[1], weight->shape()[0],
               "the input has {} channels, but the weight takes {}");
  const Sweep sweep(node, window_of_weight(node, weight));

  weight = weight_by_phase(node, weight, sweep, groups);
  Shape overlap;
  for (int64_t axis = 0; axis < sweep.rank(); ++axis) overlap.push_back(weight->shape()[2 + axis] - 1);
  const Ints ones(sweep.rank(), 1);
  Value* phases = node.add(Op::conv, {x, weight}, ir::ConvAttrs{ones, ones, overlap, overlap, groups});
  Value* full = interleave_phases(node, phases, channels, sweep.strides, groups == 1);

  Value* zero = node.scalar(x->dtype(), 0);
  const Term result(node, pad_or_crop(node, full, zero, transposed_margins(node, sweep, x, full)));
  Value* bias = node.optional_input(2);
  return bias ? result + result.with(per_channel(node, bias, result, "the bias")) : result;
}

ir::PoolAttrs pool_attributes(NodeContext& node, ir::PoolKind kind) {
  const Value* x = node.input_of_rank(0, 3);
  const Ints window = required_per_axis(node, "kernel_shape", x->rank() - 2);
  Sweep sweep(node, ir::to_shape(window));
  sweep.apply_auto_pad(x);
  return {.kind = kind,
          .window = window,
          .strides = sweep.strides,
          .dilations = sweep.dilations,
          .before = sweep.before,
          .after = sweep.after,
          .ceil_mode = node.flag("ceil_mode") && !sweep.keeps_size()};
}

// Each element's index, with the spatial axes in reverse for `storage_order`.
Value* element_indices(NodeContext& node, const Shape& shape) {
  Ints perm = axis_range(0, std::ssize(shape));
  if (node.flag("storage_order")) std::reverse(perm.begin() + 2, perm.end());
  Shape stored;
  for (const int64_t axis : perm) stored.push_back(shape[axis]);
  return node.transpose(node.reshape(node.iota(ir::element_count(shape)), stored), perm);
}

// An axis at a time from the last, which finds each window's first maximum in row-major order.
Value* indices_of_maxima(NodeContext& node, const ir::PoolAttrs& attrs, const Shape& pooled) {
  Term x(node, node.input(0));
  Value* indices = element_indices(node, x->shape());
  for (int64_t axis = x->rank() - 1; axis >= 2; --axis) {
    const auto number = [&](const Dim& value) { return Term(node, node.number(value)); };
    const Term dilation = number(attrs.dilations[axis - 2]);
    const Term last = number(x->shape()[axis] - 1);
    const Term start = x.with(node.iota(pooled[axis], axis, x->rank())) * number(attrs.strides[axis - 2]) -
                       number(attrs.before[axis - 2]);
    // A tap in the padding becomes the window's nearest one in the data.
    const Term lowest = start.map(Op::max, start.map(Op::floor_mod, dilation));
    const Term highest = last - (last - start).map(Op::floor_mod, dilation);
    const auto place_of = [&](Term tap) {
      return (start + tap * dilation).map(Op::max, lowest).map(Op::min, highest).map(Op::max, number(0));
    };
    const Term places = place_of(x.with(node.iota(attrs.window[axis - 2], 0, x->rank())));
    const Term taps = x.with(node.add(Op::gather, {x, places.reshape({attrs.window[axis - 2], pooled[axis]})},
                                      ir::AxisAttrs{axis}));
    const Term best =
        x.with(squeeze(node, node.add(Op::arg_reduce, {taps}, ir::ArgReduceAttrs{axis}), {axis}));
    indices = node.add(Op::gather_elements, {indices, place_of(best)}, ir::AxisAttrs{axis});
    x = x.with(squeeze(node, taps.reduce(ir::ReduceKind::max, {axis}), {axis}));
  }
  return indices;
}

Value* max_pool(NodeContext& node) {
  node.ignore("storage_order");  // Unless the indices are wanted.
  const ir::PoolAttrs attrs = pool_attributes(node, ir::PoolKind::max);
  Value* y = node.add(Op::pool, {node.input(0)}, attrs);
  if (node.wants_output(1)) node.set_output(1, indices_of_maxima(node, attrs, y->shape()));
  return y;
}

Value* average_pool(NodeContext& node) {
  ir::PoolAttrs attrs = pool_attributes(node, ir::PoolKind::average);
  attrs.count_padding = node.flag("count_include_pad");
  return node.add(Op::pool, {node.input(0)}, std::move(attrs));
}

Value* lp_pool(NodeContext& node) {
  ir::PoolAttrs attrs = pool_attributes(node, ir::PoolKind::average);
  // The last, partial window must have the same divisor as the others, so it gets real padding.
  if (attrs.ceil_mode) {
    const Shape pooled = node.add(Op::pool, {node.input(0)}, attrs)->shape();
    for (size_t axis = 0; axis < attrs.window.size(); ++axis) {
      const Dim end =
          (pooled[2 + axis] - 1) * attrs.strides[axis] + (attrs.window[axis] - 1) * attrs.dilations[axis] + 1;
      attrs.after[axis] = ir::max(end - attrs.before[axis] - node.input(0)->shape()[2 + axis], 0);
    }
    attrs.ceil_mode = false;
  }
  attrs.count_padding = true;
  const auto window_size = static_cast<double>(ir::element_count(ir::to_shape(attrs.window)).value());
  const auto p = static_cast<double>(node.positive("p", 2));
  const Term x = Term(node, node.input(0)).widened();
  const Term means = x.with(node.add(Op::pool, {x.map(Op::abs).map(Op::pow, x.like(p))}, std::move(attrs)));
  return (means * window_size).map(Op::pow, x.like(1 / p)).cast(node.input(0)->dtype());
}

constexpr Operator kWindowOperators[] = {
    {"AveragePool", 1, average_pool},     {"Conv", 3, conv},      {"ConvInteger", 4, conv_integer},
    {"ConvTranspose", 3, conv_transpose}, {"LpPool", 1, lp_pool}, {"MaxPool", 1, max_pool},
};

}  // namespace

Ints per_axis(NodeContext& node, std::string_view name, int64_t count, int64_t lowest) {
  Ints list = node.integers(name).value_or(Ints());
  if (list.empty()) list.assign(count, lowest);
  expect_length(name, list.size(), count);
  for (const int64_t entry : list) {
    if (entry >= lowest && entry <= INT32_MAX) continue;
    fail(ErrorCode::invalid_model, name, " [", join(list), "] must each be from ", lowest, " to ", INT32_MAX);
  }
  return list;
}

Ints required_per_axis(NodeContext& node, std::string_view name, int64_t count) {
  if (!node.has(name)) fail(ErrorCode::invalid_model, "its attribute ", in_quotes(name), " is missing");
  return per_axis(node, name, count, 1);
}

Shape window_of_weight(NodeContext& node, const Value* weight) {
  Shape window(weight->shape().begin() + 2, weight->shape().end());
  if (const std::optional<Ints> stated = node.integers("kernel_shape")) {
    expect_length("kernel_shape", stated->size(), std::ssize(window));
    for (size_t axis = 0; axis < window.size(); ++axis) {
      node.require(ir::Relation::equal, (*stated)[axis], window[axis],
                   "kernel_shape has the size {} where the weight has {}");
    }
  }
  return window;
}

Family window_operators() { return kWindowOperators; }

}  // namespace sprat::onnx
