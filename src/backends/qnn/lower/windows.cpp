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

  std::vector inputs = {pictures.data(), lowering.builder().add_constant(filters->reshaped(shape).transposed(
                                             {2, 3, 1, 0}, lowering.is_final()))};
  if (node.inputs().size() > 2) inputs.push_back(add_bias(lowering, node.input(2), inputs[0], inputs[1]));
  std::vector<Parameter> parameters = {
      {"stride", unsigned_list(over_two_axes(attrs.strides))},
      {"dilation", unsigned_list(over_two_axes(attrs.dilations))},
      {"pad_amount",
       padding_of(over_two_axes(ir::to_ints(attrs.before), 0), over_two_axes(ir::to_ints(attrs.after), 0))}};
  if (!is_depthwise) parameters.push_back({"group", static_cast<uint32_t>(attrs.groups)});
  return pictures.restored(
      lowering.add(is_depthwise ? "DepthWiseConv2d" : "Conv2d", inputs, parameters, pictures.result()));
}

TensorId lower_pool(Lowering& lowering, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::PoolAttrs>();
  const Pictures pictures(lowering, node, attrs.channels_last);
  if (std::ranges::max(attrs.dilations) > 1) refuse("it has no dilated pools");
  const ir::Ints window = over_two_axes(attrs.window);
  const ir::Ints strides = over_two_axes(attrs.strides);
  const ir::Ints before = over_two_axes(ir::to_ints(attrs.before), 0);
  const ir::Ints stated = over_two_axes(ir::to_ints(attrs.after), 0);
  // A last, partial window becomes padding.
  ir::Ints after = stated;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t reach = (pictures.result()[axis + 1] - 1) * strides[axis] + window[axis];
    after[axis] =
        std::max(after[axis], reach - before[axis] - lowering.builder().shape(pictures.data())[axis + 1]);
    if (std::max(before[axis], after[axis]) >= window[axis]) refuse("a window holds only padding");
  }
  std::vector<Parameter> parameters = {{"filter_size", unsigned_list(window)},
                                       {"stride", unsigned_list(strides)},
                                       {"pad_amount", padding_of(before, after)}};
  if (attrs.kind == ir::PoolKind::max)
    return pictures.restored(
        lowering.builder().add_move("PoolMax2d", {pictures.data()}, parameters, pictures.result()));

  const bool counts_padding = attrs.count_padding && std::ranges::max(before) + std::ranges::max(stated) > 0;
  if (counts_padding && after != stated) refuse("its averages count all of the padding, or none");
  parameters.push_back({"count_pad_for_edges", counts_padding});
  return pictures.restored(lowering.add("PoolAvg2d", {pictures.data()}, parameters, pictures.result()));
}

}  // namespace sprat::qnn
