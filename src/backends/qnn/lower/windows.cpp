// Convolutions and pools. QNN's are channels-last over two axes, so one over a line gets a height of 1.
#include <algorithm>
#include <numeric>

#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"

namespace sprat::qnn {
namespace {

ir::Ints over_two_axes(ir::Ints list, int64_t filler = 1) {
  if (list.size() == 1) list.insert(list.begin(), filler);
  return list;
}

ir::Tensor padding_of(const ir::Ints& before, const ir::Ints& after) {
  if (std::ranges::min(before) < 0 || std::ranges::min(after) < 0) refuse("it pads only outward");
  return unsigned_list({before[0], after[0], before[1], after[1]}, {2, 2});
}

// QNN validates more than these two allow, and then computes it wrongly or crashes.
void check_convolution(Lowering& lowering, TensorId x, const ir::Ints& window, const ir::Ints& strides,
                       bool is_grouped, int64_t filters) {
  const int64_t width = lowering.builder().shape(x)[2];
  if ((width == 1 && std::max(window[1], strides[1]) > 1) || (filters == 1 && width <= window[1]))
    refuse("its convolutions are wrong across so narrow a width");
  const int64_t stride = std::ranges::max(strides);
  if (is_grouped &&
      ((stride > 1 && std::ranges::max(window) < 3) || (stride > 2 && !lowering.is_quantized())))
    refuse("its grouped convolutions are wrong with such a stride");
}

void check_float_maxima(const ir::Ints& data, const ir::Ints& window, const ir::Ints& strides,
                        const ir::Ints& before, const ir::Ints& after) {
  const bool is_padded = std::ranges::max(before) + std::ranges::max(after) > 0;
  const bool is_usual = window[0] == window[1] && (window[0] <= 3 || std::ranges::max(strides) == 1);
  for (size_t axis = 0; axis < 2 && is_padded; ++axis) {
    const int64_t length = window[axis];
    if (!is_usual || length > data[axis + 1] || before[axis] > (length % 2 == 0 ? 0 : length / 2) ||
        after[axis] > length / 2)
      refuse("its maxima of floats are wrong with such padding");
  }
}

// Takes a node's data to [batch, height, width, channels], and its result back.
class Pictures {
 public:
  Pictures(Lowering& lowering, const ir::Node& node, bool channels_last)
      : builder_(lowering.builder()), order_(node.output()->rank()), back_(order_.size()) {
    if (order_.size() != 3 && order_.size() != 4) refuse("its windows move along one or two axes");
    std::iota(order_.begin(), order_.end(), 0);
    if (!channels_last) std::rotate(order_.begin() + 1, order_.begin() + 2, order_.end());
    for (int64_t axis = 0; axis < std::ssize(order_); ++axis) {
      result_.push_back(node.output()->shape()[order_[axis]].value());
      back_[order_[axis]] = axis;
    }
    const TensorId x = builder_.transpose(lowering.operand(node.input(0)), order_);
    data_ = builder_.reshape(x, with_height(builder_.shape(x)));
  }

  TensorId data() const { return data_; }
  ir::Ints result() const { return with_height(result_); }
  TensorId restored(TensorId y) const { return builder_.transpose(builder_.reshape(y, result_), back_); }

 private:
  static ir::Ints with_height(ir::Ints shape) {
    if (shape.size() == 3) shape.insert(shape.begin() + 1, 1);
    return shape;
  }

  SpecBuilder& builder_;
  ir::Ints order_;
  ir::Ints back_;
  ir::Ints result_;
  TensorId data_ = 0;
};

}  // namespace

TensorId lower_conv(Lowering& lowering, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  const Pictures pictures(lowering, node, attrs.channels_last);
  std::optional<Weight> filters = lowering.weight(node.input(1));
  if (!filters) refuse("it convolves only with constant weights");
  ir::Ints shape = filters->shape();
  if (shape.size() == 3) shape.insert(shape.begin() + 2, 1);
  const bool is_depthwise = attrs.groups > 1 && shape[1] == 1 && shape[0] == attrs.groups;
  for (size_t axis = 0; axis < attrs.strides.size(); ++axis) {
    const int64_t padding = std::max(attrs.before[axis].value(), attrs.after[axis].value());
    const int64_t extent = (filters->shape()[axis + 2] - 1) * attrs.dilations[axis] + 1;
    if (padding >= extent) refuse("a window holds only padding");
    if (padding > 0 && attrs.strides[axis] > extent)
      refuse("its padded convolutions fail where they skip elements");
  }
  const ir::Ints strides = over_two_axes(attrs.strides);
  check_convolution(lowering, pictures.data(), {shape[2], shape[3]}, strides, attrs.groups > 1, shape[0]);

  std::vector inputs = {
      pictures.data(),
      add_filters(lowering, filters->reshaped(shape).transposed({2, 3, 1, 0}, lowering.is_final()), 3)};
  if (node.inputs().size() > 2) inputs.push_back(add_bias(lowering, node.input(2), inputs[0], inputs[1]));
  std::vector<Parameter> parameters = {
      {"stride", unsigned_list(strides)},
      {"dilation", unsigned_list(over_two_axes(attrs.dilations))},
      {"pad_amount",
       padding_of(over_two_axes(ir::to_ints(attrs.before), 0), over_two_axes(ir::to_ints(attrs.after), 0))}};
  if (!is_depthwise) parameters.push_back({"group", static_cast<uint32_t>(attrs.groups)});
  return pictures.restored(
      lowering.add(is_depthwise ? "DepthWiseConv2d" : "Conv2d", inputs, parameters, pictures.result()));
}

TensorId lower_pool(Lowering& lowering, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::PoolAttrs>();
  SpecBuilder& builder = lowering.builder();
  const Pictures pictures(lowering, node, attrs.channels_last);
  if (std::ranges::max(attrs.dilations) > 1) refuse("it has no dilated pools");
  if (!std::ranges::equal(attrs.strides, attrs.window, std::less_equal()))
    refuse("its pools may crash where they skip elements");
  const ir::Ints window = over_two_axes(attrs.window);
  const ir::Ints strides = over_two_axes(attrs.strides);
  const ir::Ints before = over_two_axes(ir::to_ints(attrs.before), 0);
  ir::Ints after = over_two_axes(ir::to_ints(attrs.after), 0);
  // For each place along each axis: the window's length, over the number of its elements that an average
  // counts.
  std::array<std::vector<float>, 2> gains;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t size = builder.shape(pictures.data())[axis + 1];
    const int64_t first = attrs.count_padding ? -before[axis] : 0;
    const int64_t end = size + (attrs.count_padding ? after[axis] : 0);
    for (int64_t place = 0; place < pictures.result()[axis + 1]; ++place) {
      const int64_t start = place * strides[axis] - before[axis];
      if (start >= size || start + window[axis] <= 0) refuse("a window holds only padding");
      gains.at(axis).push_back(
          static_cast<float>(window[axis]) /
          static_cast<float>(std::min(start + window[axis], end) - std::max(start, first)));
      after[axis] = std::max(after[axis], start + window[axis] - size);  // A last, partial window.
    }
  }
  std::vector<Parameter> parameters = {{"filter_size", unsigned_list(window)},
                                       {"stride", unsigned_list(strides)}};
  if (attrs.kind == ir::PoolKind::max) {
    if (!lowering.is_quantized())
      check_float_maxima(builder.shape(pictures.data()), window, strides, before, after);
    parameters.push_back({"pad_amount", padding_of(before, after)});
    return pictures.restored(builder.add_move("PoolMax2d", {pictures.data()}, parameters, pictures.result()));
  }

  if (std::ranges::max(before) == 0 && std::ranges::max(after) == 0 && window[0] == window[1]) {
    parameters.push_back({"pad_amount", padding_of(before, after)});
    return pictures.restored(lowering.add("PoolAvg2d", {pictures.data()}, parameters, pictures.result()));
  }

  // QNN's averages are often wrong with padding or an oblong window, so this one is a convolution.
  check_convolution(lowering, pictures.data(), window, strides, true, pictures.result()[3]);
  const int64_t area = window[0] * window[1];
  const int64_t channels = pictures.result()[3];
  const Weight even = {
      ir::Tensor::of({window[0], window[1], 1, channels}, std::vector<uint8_t>(area * channels, 255)),
      Quantization{{1 / (255 * static_cast<float>(area))}, {0}}};
  const TensorId filters =
      builder.add_constant(lowering.is_quantized() ? even : even.as_floats(node.output()->dtype()));
  const TensorId averages = lowering.add(
      "DepthWiseConv2d", {pictures.data(), filters},
      {{"stride", unsigned_list(strides)}, {"pad_amount", padding_of(before, after)}}, pictures.result());
  std::vector<float> factors;
  for (const float down : gains[0]) {
    for (const float across : gains[1]) factors.push_back(down * across);
  }
  if (std::ranges::max(factors) == 1) return pictures.restored(averages);
  if (lowering.is_quantized()) refuse("its averages over the padding would be rounded twice");
  const Weight corrections = {ir::Tensor::of({1, std::ssize(gains[0]), std::ssize(gains[1]), 1}, factors)};
  return pictures.restored(lowering.add(
      "ElementWiseMultiply", {averages, builder.add_constant(corrections.as_floats(node.output()->dtype()))},
      {}, pictures.result()));
}

}  // namespace sprat::qnn
