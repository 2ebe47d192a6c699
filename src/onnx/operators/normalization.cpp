// Softmax and the normalisations.
#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Op;
using ir::ReduceKind;
using ir::Shape;
using ir::Value;

constexpr float kDefaultEpsilon = 1e-5F;

template <bool logarithm>
Value* softmax(NodeContext& node, Value* x, int64_t axis) {
  return node.add(Op::softmax, {x}, ir::SoftmaxAttrs{axis, logarithm});
}

Value* hardmax(NodeContext& node, Value* x, int64_t axis) {
  const Term largest(node, node.add(Op::arg_reduce, {x}, ir::ArgReduceAttrs{axis}));
  return equal(largest, largest.with(node.iota(x->shape()[axis], axis, x->rank()))).cast(x->dtype());
}

// Before opset 13 these work on all the axes from `axis` on, as one.
template <Value* (*function)(NodeContext&, Value*, int64_t)>
Value* along_axis(NodeContext& node) {
  Value* x = node.input(0);
  const bool flattens = node.opset() < 13;
  const int64_t axis = checked_axis(node.integer("axis", flattens && x->rank() > 1 ? 1 : -1), x->rank());
  if (!flattens || axis == x->rank() - 1) return function(node, x, axis);
  return node.reshape(function(node, flatten(node, x, axis), 1), x->shape());
}

// The input in the type that its statistics are taken in: float32, unless it or stash_type is wider.
Term stashed_input(NodeContext& node, int64_t lowest_rank) {
  const Term x = Term(node, node.input_of_rank(0, lowest_rank)).widened();
  const bool in_double = node.has("stash_type") && dtype_from(node.integer("stash_type")) == DType::f64;
  return in_double ? x.cast(DType::f64) : x;
}

Term normalized(NodeContext& node, std::vector<Value*> operands, Ints axes, bool rms = false) {
  for (Value*& operand : operands) operand = node.cast(operand, operands[0]->dtype());
  const ir::NormalizeAttrs attrs{std::move(axes), node.real("epsilon", kDefaultEpsilon), rms};
  return {node, node.add(Op::normalize, std::move(operands), attrs)};
}

Ints trailing_axes(NodeContext& node, const Value* x) {
  return axis_range(checked_axis(node.integer("axis", -1), x->rank()), x->rank());
}

Term variance(Term x, Term mean, const Ints& axes) {
  const Term deviation = x - mean;
  return (deviation * deviation).reduce(ReduceKind::mean, axes);
}

Value* layer_normalization(NodeContext& node) {
  const Term x = stashed_input(node, 1);
  const Ints axes = trailing_axes(node, x);
  if (node.wants_output(1) || node.wants_output(2)) {
    const DType stash = node.has("stash_type") ? dtype_from(node.integer("stash_type")) : DType::f32;
    const Term mean = x.reduce(ReduceKind::mean, axes);
    const Term deviation = (variance(x, mean, axes) + node.real("epsilon", kDefaultEpsilon)).map(Op::sqrt);
    node.set_output(1, node.cast(mean, stash));
    node.set_output(2, node.cast(1 / deviation, stash));
  }
  std::vector<Value*> operands = {x, aligned_to(node, node.input(1), x->shape(), "the scale")};
  if (Value* bias = node.optional_input(2))
    operands.push_back(aligned_to(node, bias, x->shape(), "the bias"));
  return normalized(node, std::move(operands), axes).cast(node.input(0)->dtype());
}

Value* rms_normalization(NodeContext& node) {
  const Term x = stashed_input(node, 1);
  Value* scale = aligned_to(node, node.input(1), x->shape(), "the scale");
  return normalized(node, {x, scale}, trailing_axes(node, x), true).cast(scale->dtype());
}

Value* instance_normalization(NodeContext& node) {
  const Term x = Term(node, node.input_of_rank(0, 3)).widened();
  Value* scale = per_channel(node, node.input(1), x, "the scale");
  Value* bias = per_channel(node, node.input(2), x, "the bias");
  return normalized(node, {x, scale, bias}, axis_range(2, x->rank())).cast(node.input(0)->dtype());
}

Value* group_normalization(NodeContext& node) {
  const Term x = stashed_input(node, 2);
  const Shape& shape = x->shape();
  const int64_t groups = node.integer("num_groups");
  if (groups < 1) fail(ErrorCode::invalid_model, "num_groups is ", groups, ", but must be positive");
  node.require(ir::Relation::equal, ir::floor_mod(shape[1], groups), 0,
               "dividing the channels into num_groups leaves {} over, not {}");
  const Dim group_size = ir::floor_div(shape[1], groups);
  const Term grouped =
      x.reshape({shape[0], groups, group_size, ir::element_count(std::span(shape).subspan(2))});

  // Before opset 21, the scale and the bias have a value for each group, not each channel.
  const auto parameter = [&](size_t index, std::string_view what) {
    if (node.opset() < 21) return per_channel(node, node.input(index), grouped, what);
    return node.reshape(per_channel(node, node.input(index), x, what), {1, groups, group_size, 1});
  };
  const Term result =
      normalized(node, {grouped, parameter(1, "the scale"), parameter(2, "the bias")}, {2, 3});
  return result.reshape(shape).cast(node.input(0)->dtype());
}

Value* batch_normalization(NodeContext& node) {
  const float momentum = node.real("momentum", 0.9F);
  // Before opset 14, more outputs than one are what asks for training.
  const bool uses_own_statistics = node.flag("training_mode") || (node.opset() < 14 && node.wants_output(1));
  if (node.wants_output(1) && !uses_own_statistics)
    fail(ErrorCode::invalid_model,
         "its training outputs need training_mode; export the model in evaluation mode");
  const Term input(node, node.input_of_rank(0, 1));
  const Term x = (input->rank() == 1 ? input.reshape({input->shape()[0], 1}) : input).widened();
  const bool is_per_channel = node.flag("spatial", true);
  const auto parameter = [&](size_t index, std::string_view what) {
    Value* given = node.input(index);
    given = is_per_channel ? per_channel(node, given, x, what) : aligned_to(node, given, x->shape(), what);
    return x.with(given).cast(x->dtype());
  };
  if (uses_own_statistics) {
    Ints axes = axis_range(is_per_channel ? 2 : x->rank(), x->rank());
    axes.insert(axes.begin(), 0);
    const Term mean = x.reduce(ReduceKind::mean, axes);
    const auto update = [&](size_t index, std::string_view what, Term current) {
      const Value* running = node.input(index);
      const Term updated = parameter(index, what) * momentum + current * (1 - momentum);
      if (node.wants_output(index - 2))
        node.set_output(index - 2, updated.cast(running->dtype()).reshape(running->shape()));
      if (node.opset() < 14 && node.wants_output(index))
        node.set_output(index, current.cast(running->dtype()).reshape(running->shape()));
    };
    update(3, "the mean", mean);
    update(4, "the variance", variance(x, mean, axes));
    const Term result = normalized(node, {x, parameter(1, "the scale"), parameter(2, "the bias")}, axes);
    return result.cast(input->dtype()).reshape(input->shape());
  }
  const Term deviation = (parameter(4, "the variance") + node.real("epsilon", kDefaultEpsilon)).map(Op::sqrt);
  const Term factor = parameter(1, "the scale") / deviation;
  const Term offset = parameter(2, "the bias") - parameter(3, "the mean") * factor;
  return (x * factor + offset).cast(input->dtype()).reshape(input->shape());
}

Value* mean_variance_normalization(NodeContext& node) {
  const Term x = Term(node, node.input(0)).widened();
  Ints axes = checked_axes(node.integers("axes").value_or(Ints{0, 2, 3}), x->rank());
  if (axes.empty()) axes = axis_range(0, x->rank());
  std::ranges::sort(axes);
  const Term mean = x.reduce(ReduceKind::mean, axes);
  const Term deviation = variance(x, mean, axes).map(Op::sqrt) + node.real("epsilon", 1e-9F);
  return ((x - mean) / deviation).cast(node.input(0)->dtype());
}

Value* lp_normalization(NodeContext& node) {
  const Term x = Term(node, node.input(0)).widened();
  const Ints axes = {checked_axis(node.integer("axis", -1), x->rank())};
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) fail(ErrorCode::invalid_model, "p is ", p, ", but must be 1 or 2");
  const Term norm = p == 1 ? x.map(Op::abs).reduce(ReduceKind::sum, axes)
                           : (x * x).reduce(ReduceKind::sum, axes).map(Op::sqrt);
  return (x / equal(norm, x.like(0)).select(x.like(1), norm)).cast(node.input(0)->dtype());
}

Value* local_response_normalization(NodeContext& node) {
  const Term x = Term(node, node.input_of_rank(0, 2)).widened();
  const Shape& shape = x->shape();
  const int64_t size = node.integer("size");
  if (size < 1) fail(ErrorCode::invalid_model, "size is ", size, ", but must be positive");
  // The channels become the height of a picture, for a pool to average over.
  const Term squares =
      (x * x).reshape({shape[0], 1, shape[1], ir::element_count(std::span(shape).subspan(2))});
  const Term means = x.with(node.add(Op::pool, {squares},
                                     ir::PoolAttrs{.kind = ir::PoolKind::average,
                                                   .window = {size, 1},
                                                   .strides = {1, 1},
                                                   .dilations = {1, 1},
                                                   .before = {(size - 1) / 2, 0},
                                                   .after = {size / 2, 0},
                                                   .count_padding = true}));
  const Term base = means.reshape(shape) * node.real("alpha", 1e-4F) + node.real("bias", 1);
  return (x / base.map(Op::pow, x.like(node.real("beta", 0.75F)))).cast(node.input(0)->dtype());
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", 5, batch_normalization},
    {"GroupNormalization", 3, group_normalization},
    {"Hardmax", 1, along_axis<hardmax>},
    {"InstanceNormalization", 3, instance_normalization},
    {"LRN", 1, local_response_normalization},
    {"LayerNormalization", 3, layer_normalization},
    {"LogSoftmax", 1, along_axis<softmax<true>>},
    {"LpNormalization", 1, lp_normalization},
    {"MeanVarianceNormalization", 1, mean_variance_normalization},
    {"RMSNormalization", 2, rms_normalization},
    {"Softmax", 1, along_axis<softmax<false>>},
};

}  // namespace

Family normalization_operators() { return kNormalizationOperators; }

}  // namespace sprat::onnx
