// The types of convolutions and pools.
#include "ir/infer_rules.h"

namespace sprat::ir {
namespace {

/// For windows, strides and dilations, so that a kernel can multiply two of them.
constexpr int64_t kMaxWindowStep = INT32_MAX;

void check_window_steps(std::string_view name, const Ints& steps, int64_t spatial_axes) {
  Inference::check_entries(name, steps.size(), spatial_axes);
  for (const int64_t step : steps) {
    Inference::check(step >= 1 && step <= kMaxWindowStep, '`', name, "` holds ", step,
                     ", but each entry must be from 1 to ", kMaxWindowStep);
  }
}

/// How a convolution's or a pool's window moves over the data.
struct Sliding {
  std::span<const Dim> window;
  const Ints& strides;
  const Ints& dilations;
  const Shape& before;
  const Shape& after;
  bool channels_last;
  bool ceil_mode;
};

/// The data's shape, with the number of windows along each spatial axis.
Shape slide(Inference& node, const Sliding& sliding) {
  Shape shape = node.type(0).shape;
  const int64_t spatial_axes = std::ssize(shape) - 2;
  check_window_steps("strides", sliding.strides, spatial_axes);
  check_window_steps("dilations", sliding.dilations, spatial_axes);
  Inference::check_entries("before", sliding.before.size(), spatial_axes);
  Inference::check_entries("after", sliding.after.size(), spatial_axes);
  for (int64_t i = 0; i < spatial_axes; ++i) {
    for (const Dim& padding : {sliding.before[i], sliding.after[i]}) {
      node.require(Relation::at_most, 0, padding,
                   cat("the padding of spatial axis ", i, " must be {} or more, not {}"));
    }
    node.require(Relation::at_most, 1, sliding.window[i], cat("the window is empty on spatial axis ", i));
    Dim& size = shape[i + (sliding.channels_last ? 1 : 2)];
    const int64_t stride = sliding.strides[i];
    const Dim padded = size + sliding.before[i] + sliding.after[i];
    const Dim extent = (sliding.window[i] - 1) * sliding.dilations[i] + 1;
    node.require(Relation::at_most, extent - (sliding.ceil_mode ? stride - 1 : 0), padded,
                 cat("the window needs {} elements on spatial axis ", i, ", but the padded input has {}"));
    const Dim whole = floor_div(padded - extent, stride) + 1;
    size = sliding.ceil_mode ? max(whole, min(ceil_div(padded - extent, stride) + 1,
                                              ceil_div(size + sliding.before[i], stride)))
                             : whole;
  }
  return shape;
}

/// The operand `per_filter`, if there is one, has a value for each filter.
Shape convolution_shape(Inference& node, size_t per_filter, std::string_view what) {
  const auto& attrs = node.attrs<ConvAttrs>();
  const TensorType& x = node.type(0);
  const TensorType& weight = node.type(1);
  Inference::check_rank_from(3, x);
  Inference::check(weight.rank() == x.rank(), "the weight is ", weight,
                   ", but needs as many axes as the data, ", x);
  Inference::check(attrs.groups >= 1, "there must be 1 group or more, not ", attrs.groups);

  const int64_t channel_axis = attrs.channels_last ? x.rank() - 1 : 1;
  node.same(x.shape[channel_axis], weight.shape[1] * attrs.groups,
            cat("the data has {} channels, but the weight takes {}",
                attrs.groups > 1 ? cat(" in its ", attrs.groups, " groups") : ""));
  Dim channels = weight.shape[0];
  node.same(channels, floor_div(channels, attrs.groups) * attrs.groups,
            cat("the weight's {} output channels do not divide into ", attrs.groups, " groups"));
  if (node.operands.size() > per_filter) {
    const TensorType& vector = node.type(per_filter);
    Inference::check(vector.rank() == 1, what, " is ", vector, ", but must have 1 axis");
    channels = node.same(vector.shape[0], channels,
                         cat(what, " has {} values, but the weight has {} output channels"));
  }
  Shape shape = slide(node, {std::span(weight.shape).subspan(2), attrs.strides, attrs.dilations, attrs.before,
                             attrs.after, attrs.channels_last, false});
  shape[channel_axis] = channels;
  return shape;
}

}  // namespace

TensorType infer_conv(Inference& node) {
  node.takes(2, 3);
  Inference::check_float(node.common_dtype());
  return {node.type(0).dtype, convolution_shape(node, 2, "the bias")};
}

TensorType infer_integer_conv(Inference& node) {
  node.takes(4);
  for (size_t i = 0; i < 2; ++i) Inference::check_bytes_with_zero_point(node.type(i), node.type(i + 2));
  Inference::check(node.type(2).rank() == 0, "the data's zero point is ", node.type(2),
                   ", but must be one number");
  return {DType::i32, convolution_shape(node, node.type(3).rank() > 0 ? 3 : 4, "the weight's zero point")};
}

TensorType infer_pool(Inference& node) {
  node.takes(1);
  const auto& attrs = node.attrs<PoolAttrs>();
  const TensorType& x = node.type(0);
  Inference::check_number(x.dtype);
  if (attrs.kind == PoolKind::average) Inference::check_float(x.dtype);
  Inference::check_rank_from(3, x);
  check_window_steps("window", attrs.window, x.rank() - 2);
  const Shape window = to_shape(attrs.window);
  Inference::check(element_count(window).value() <= kMaxWindowStep, "the window has more than ",
                   kMaxWindowStep, " elements");
  return {x.dtype, slide(node, {window, attrs.strides, attrs.dilations, attrs.before, attrs.after,
                                attrs.channels_last, attrs.ceil_mode})};
}

}  // namespace sprat::ir
