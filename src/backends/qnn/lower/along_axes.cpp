#include <array>
#include <numeric>

#include "backends/qnn/lower/encoding.h"
#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"
#include "base/arithmetic.h"

namespace sprat::qnn {
namespace {

// QNN's own is far off for unlikely classes.
TensorId log_softmax(Lowering& lowering, TensorId x, int64_t axis) {
  if (lowering.is_quantized()) refuse("the scales of its steps are unknown");
  const ir::Ints shape = lowering.builder().shape(x);
  ir::Ints rows = shape;
  rows[axis] = 1;
  const std::vector<Parameter> along = {{"axes", unsigned_list({axis})}, {"keep_dims", true}};
  const TensorId shifted =
      lowering.add("ElementWiseSubtract", {x, lowering.add("ReduceMax", {x}, along, rows)}, {}, shape);
  const TensorId sums = lowering.add("ReduceSum", {add_exp(lowering, shifted)}, along, rows);
  return lowering.add("ElementWiseSubtract", {shifted, lowering.add("ElementWiseLog", {sums}, {}, rows)}, {},
                      shape);
}

}  // namespace

TensorId lower_reduce(Lowering& lowering, const ir::Node& node) {
  constexpr std::array<std::string_view, 5> kTypes = {"ReduceSum", "ReduceMean", "", "ReduceMin",
                                                      "ReduceMax"};
  const auto& [kind, axes] = node.attrs<ir::ReduceAttrs>();
  if (kind == ir::ReduceKind::product || !is_float(node.output()->dtype()))
    refuse("it reduces only floats, and not by their product");
  const TensorId x = lowering.operand(node.input(0));
  if (axes.empty()) return x;
  return lowering.add(std::string(kTypes.at(static_cast<size_t>(kind))), {x},
                      {{"axes", unsigned_list(axes)}, {"keep_dims", true}}, result_shape(node));
}

TensorId lower_softmax(Lowering& lowering, const ir::Node& node) {
  const auto& [axis, logarithm] = node.attrs<ir::SoftmaxAttrs>();
  SpecBuilder& builder = lowering.builder();
  if (logarithm) return log_softmax(lowering, lowering.operand(node.input(0)), axis);
  // It works along the last axis alone, so the two change places.
  ir::Ints perm(node.output()->rank());
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[axis], perm.back());
  const TensorId x = builder.transpose(lowering.operand(node.input(0)), perm);
  // QNN ignores the zero point of its result, so that must be the least integer.
  Format format = lowering.result_format();
  if (format.quantization && format.quantization->zero_points[0] != lowest_of(format.dtype))
    format.quantization = {{1 / static_cast<float>(count_of_steps(format.dtype))}, {lowest_of(format.dtype)}};
  const TensorId y = builder.add_op("Softmax", {x}, {{"axis", static_cast<uint32_t>(perm.size() - 1)}},
                                    format, builder.shape(x));
  return builder.transpose(y, perm);
}

TensorId lower_normalize(Lowering& lowering, const ir::Node& node) {
  const auto& [axes, epsilon, rms] = node.attrs<ir::NormalizeAttrs>();
  const ir::Ints shape = result_shape(node);
  if (axes.empty() || axes[0] + std::ssize(axes) != std::ssize(shape))
    refuse("it normalises only the last axes");
  const int64_t length = product(std::span(shape).subspan(axes[0]));
  SpecBuilder& builder = lowering.builder();
  ir::Ints rows(shape.begin(), shape.begin() + axes[0]);
  if (rows.empty()) rows = {1};
  rows.push_back(length);

  std::vector inputs = {builder.reshape(lowering.operand(node.input(0)), rows)};
  for (const ir::Value* operand : node.inputs().subspan(1)) {
    if (ir::element_count(operand->shape()) != length ||
        ir::element_count(std::span(operand->shape()).first(axes[0])) != 1)
      refuse("it needs a scale and a bias of just the normalised axes");
    inputs.push_back(builder.reshape(lowering.operand(operand), {length}));
  }
  // QNN's RmsNorm takes a bias, but does not add it.
  std::optional<TensorId> late_bias;
  if (rms && inputs.size() == 3) {
    if (lowering.is_quantized()) refuse("the scale before its bias is unknown");
    late_bias = inputs.back();
    inputs.pop_back();
  }
  // The NPU wants both.
  while (inputs.size() < 3) {
    const bool is_scale = inputs.size() == 1;
    Weight neutral = {ir::Tensor::of({length}, std::vector<uint8_t>(length, is_scale ? 255 : 0)),
                      Quantization{{1 / 255.F}, {0}}};
    inputs.push_back(
        builder.add_constant(lowering.is_quantized() ? neutral : neutral.as_floats(node.output()->dtype())));
  }
  const TensorId y =
      lowering.add(rms ? "RmsNorm" : "LayerNorm", inputs,
                   {{"epsilon", epsilon}, {"axes", unsigned_list({std::ssize(rows) - 1})}}, rows);
  return builder.reshape(late_bias ? lowering.add("ElementWiseAdd", {y, *late_bias}, {}, rows) : y, shape);
}

}  // namespace sprat::qnn
