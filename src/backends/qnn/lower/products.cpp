#include <algorithm>

#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"
#include "base/arithmetic.h"

namespace sprat::qnn {
namespace {

TensorId fully_connected(Lowering& lowering, const ir::Node& node, Weight weight) {
  SpecBuilder& builder = lowering.builder();
  if (!node.attrs<ir::MatMulAttrs>().transpose_b) weight = weight.transposed({1, 0}, lowering.is_final());
  const int64_t columns = weight.shape()[0];
  const int64_t rows = product(result_shape(node)) / columns;
  std::vector inputs = {builder.reshape(lowering.operand(node.input(0)), {rows, weight.shape()[1]}),
                        add_filters(lowering, weight, 0)};
  if (lowering.bias()) inputs.push_back(add_bias(lowering, lowering.bias(), inputs[0], inputs[1]));
  return builder.reshape(lowering.add("FullyConnected", inputs, {}, {rows, columns}), result_shape(node));
}

// The NPU multiplies 16 bits by 16 only if the second operand's zero point is in the middle of its range.
TensorId centred(SpecBuilder& builder, TensorId x) {
  constexpr int32_t kMiddle = 32768;
  const Format format = builder.format(x);
  const int32_t zero = format.quantization->zero_points[0];
  if (zero == kMiddle || format.quantization->axis) return x;
  const float reach =
      static_cast<float>(std::max(zero, 2 * kMiddle - 1 - zero)) * format.quantization->scales[0];
  return builder.add_op("Convert", {x}, {}, {DType::u16, Quantization{{reach / (kMiddle - 1)}, {kMiddle}}},
                        builder.shape(x));
}

TensorId multiply(Lowering& lowering, TensorId a, TensorId b, bool transposes_b) {
  SpecBuilder& builder = lowering.builder();
  if (builder.format(b).dtype == DType::u16) b = centred(builder, b);
  ir::Ints shape = builder.shape(a);
  const ir::Ints right = builder.shape(b);
  for (size_t axis = 0; axis + 2 < right.size(); ++axis) shape[axis] = std::max(shape[axis], right[axis]);
  shape.back() = right[right.size() - (transposes_b ? 2 : 1)];
  return lowering.add("MatMul", {a, b}, {{"transpose_in1", transposes_b}}, shape);
}

}  // namespace

TensorId add_filters(Lowering& lowering, const Weight& filters, int32_t axis) {
  // QNN validates others too, and reads them as these.
  if (const auto& fixed = filters.quantization;
      fixed && fixed->axis &&
      (fixed->axis != axis || std::ranges::count(fixed->zero_points, 0) != std::ssize(fixed->zero_points))) {
    refuse("its scales by axis are one for each result, with zero points of 0");
  }
  return lowering.builder().add_constant(filters);
}

TensorId add_bias(Lowering& lowering, const ir::Value* bias, TensorId x, TensorId weight) {
  SpecBuilder& builder = lowering.builder();
  if (!lowering.is_quantized())
    return builder.reshape(lowering.operand(bias), {ir::element_count(bias->shape()).value()});
  const std::optional<Weight> known = lowering.constant(bias);
  if (!known) refuse("it adds only a constant bias to integers");
  const Quantization scales = *builder.format(weight).quantization;
  return builder.add_constant(known->as_bias(*builder.format(x).quantization, scales));
}

TensorId lower_matmul(Lowering& lowering, const ir::Node& node) {
  if (node.input(1)->rank() == 2) {
    if (std::optional<Weight> weight = lowering.weight(node.input(1)))
      return fully_connected(lowering, node, std::move(*weight));
  }
  const TensorId a = lowering.operand(node.input(0));
  return multiply(lowering, a, lowering.operand(node.input(1)), node.attrs<ir::MatMulAttrs>().transpose_b);
}

TensorId lower_attention(Lowering& lowering, const ir::Node& node) {
  if (lowering.is_quantized()) refuse("the scales of its scores are unknown");
  SpecBuilder& builder = lowering.builder();
  const auto& [scale, zeroes_nan] = node.attrs<ir::AttentionAttrs>();
  const auto number = [&](float value) {
    return builder.add_constant(
        Weight{ir::Tensor::scalar(DType::f32, value)}.as_floats(node.output()->dtype()));
  };
  // Scaled first, since the sums might pass the range of a float16.
  TensorId queries = lowering.operand(node.input(0));
  if (scale != 1)
    queries = lowering.add("ElementWiseMultiply", {queries, number(scale)}, {}, builder.shape(queries));
  TensorId scores = multiply(lowering, queries, lowering.operand(node.input(1)), true);
  ir::Ints shape = builder.shape(scores);
  if (node.inputs().size() > 3) {
    const TensorId mask = lowering.operand(node.input(3));
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = std::max(shape[axis], builder.shape(mask)[axis]);
    scores = lowering.add("ElementWiseAdd", {scores, mask}, {}, shape);
  }
  TensorId weights =
      lowering.add("Softmax", {scores}, {{"axis", static_cast<uint32_t>(shape.size() - 1)}}, shape);
  if (zeroes_nan && node.inputs().size() > 3) {
    // The NPU's softmax gives no NaN, so the rows that are masked whole are found from the scores.
    ir::Ints rows = shape;
    rows.back() = 1;
    const TensorId best = lowering.add(
        "ReduceMax", {scores}, {{"axes", unsigned_list({std::ssize(shape) - 1})}, {"keep_dims", true}}, rows);
    const TensorId is_masked =
        builder.add_op("ElementWiseLess", {best, number(-65000)}, {}, {DType::boolean}, rows);
    weights = lowering.add("ElementWiseSelect", {is_masked, number(0), weights}, {}, shape);
  }
  return multiply(lowering, weights, lowering.operand(node.input(2)), false);
}

}  // namespace sprat::qnn
