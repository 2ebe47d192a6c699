#include <array>
#include <numeric>

#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"
#include "base/arithmetic.h"

namespace sprat::qnn {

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
  // It works along the last axis alone, so the two change places.
  ir::Ints perm(node.output()->rank());
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[axis], perm.back());
  const TensorId x = builder.transpose(lowering.operand(node.input(0)), perm);
  const TensorId y = lowering.add(logarithm ? "LogSoftmax" : "Softmax", {x},
                                  {{"axis", static_cast<uint32_t>(perm.size() - 1)}}, builder.shape(x));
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
  return builder.reshape(y, shape);
}

}  // namespace sprat::qnn
