#include <algorithm>
#include <cmath>

#include "backends/qnn/lower/encoding.h"
#include "backends/qnn/lower/operators.h"
#include "backends/qnn/lower/refusal.h"

namespace sprat::qnn {
namespace {

using ir::Op;

constexpr std::pair<Op, std::string_view> kSameOperators[] = {
    {Op::abs, "ElementWiseAbs"},
    {Op::neg, "ElementWiseNeg"},
    {Op::floor, "ElementWiseFloor"},
    {Op::ceil, "ElementWiseCeil"},
    {Op::sqrt, "ElementWiseSquareRoot"},
    {Op::tanh, "Tanh"},
    {Op::sigmoid, "Sigmoid"},
    {Op::logical_not, "ElementWiseNot"},
    {Op::add, "ElementWiseAdd"},
    {Op::sub, "ElementWiseSubtract"},
    {Op::mul, "ElementWiseMultiply"},
    {Op::div, "ElementWiseDivide"},
    {Op::min, "ElementWiseMinimum"},
    {Op::max, "ElementWiseMaximum"},
    {Op::equal, "ElementWiseEqual"},
    {Op::less, "ElementWiseLess"},
    {Op::less_equal, "ElementWiseLessEqual"},
    {Op::logical_and, "ElementWiseAnd"},
    {Op::logical_or, "ElementWiseOr"},
    {Op::select, "ElementWiseSelect"},
    {Op::hard_swish, "HardSwish"},
    // Its two forms differ by less than a float16 can show.
    {Op::gelu, "Gelu"}};

TensorId lower_cast(Lowering& lowering, const ir::Node& node, TensorId x) {
  const DType from = node.input(0)->dtype();
  const DType to = node.output()->dtype();
  if (is_float(from) && !is_float(to)) refuse("it holds floats in 16 bits, which would give other integers");
  if (lowering.builder().format(x).dtype == lowering.result_format().dtype) return x;
  if (to != DType::boolean) return lowering.add("Cast", {x}, {}, result_shape(node));
  const TensorId zero = lowering.builder().add_constant({ir::Tensor::scalar(DType::i32, 0)});
  return lowering.add("ElementWiseNotEqual", {x, zero}, {}, result_shape(node));
}

}  // namespace

TensorId add_clamp(Lowering& lowering, TensorId x, const ir::ClampAttrs& range) {
  const ir::Ints shape = lowering.builder().shape(x);
  if (!std::islessequal(range.low, range.high)) refuse("its bounds are not in order");
  if (lowering.is_quantized()) {
    // QNN would merge a ReLU into the operator before it, and count on saturation for its bounds.
    for (const auto& [type, bound] :
         {std::pair("ElementWiseMaximum", range.low), {"ElementWiseMinimum", range.high}}) {
      if (std::isinf(bound)) continue;
      const auto& [dtype, fixed] = lowering.result_format();
      const double steps = std::round(bound / fixed->scales[0]) + static_cast<double>(fixed->zero_points[0]);
      const double kept =
          std::clamp<double>(steps, lowest_of(dtype), lowest_of(dtype) + count_of_steps(dtype));
      const Weight number = {ir::Tensor::scalar(dtype, kept), fixed};
      x = lowering.add(type, {x, lowering.builder().add_constant(number)}, {}, shape);
    }
    return x;
  }
  if (range == ir::ClampAttrs{.low = 0}) return lowering.add("Relu", {x}, {}, shape);
  check_precision(range.low);
  check_precision(range.high);
  constexpr float kFar = 65504;  // As far as a float16 goes.
  return lowering.add("ReluMinMax", {x},
                      {{"min_value", std::max(range.low, -kFar)}, {"max_value", std::min(range.high, kFar)}},
                      shape);
}

TensorId add_exp(Lowering& lowering, TensorId x) {
  // Beyond these a float16 is 0 or infinite anyway, and far beyond them QNN's result wraps around.
  if (!lowering.is_quantized()) x = add_clamp(lowering, x, {-20, 12});
  return lowering.add("ElementWiseExp", {x}, {}, lowering.builder().shape(x));
}

TensorId lower_elementwise(Lowering& lowering, const ir::Node& node) {
  std::vector<TensorId> inputs;
  for (const ir::Value* input : node.inputs()) {
    if (is_fixed_point(input->dtype())) refuse("it has no arithmetic on integers");
    inputs.push_back(lowering.operand(input));
  }
  if (node.op() == Op::cast) return lower_cast(lowering, node, inputs[0]);
  if (node.op() == Op::clamp) return add_clamp(lowering, inputs[0], node.attrs<ir::ClampAttrs>());
  if (lowering.is_quantized() && (node.op() == Op::floor || node.op() == Op::ceil))
    refuse("its ", node.op(), " of integers is not to be trusted");
  if (node.op() == Op::exp) return add_exp(lowering, inputs[0]);
  if (node.op() == Op::silu) {
    if (lowering.is_quantized()) refuse("the scale of its sigmoid is unknown");
    inputs.push_back(lowering.add("Sigmoid", inputs, {}, result_shape(node)));
    return lowering.add("ElementWiseMultiply", inputs, {}, result_shape(node));
  }
  const auto* same = std::ranges::find(kSameOperators, node.op(), &std::pair<Op, std::string_view>::first);
  if (same == std::end(kSameOperators)) refuse("it has no ", node.op());
  return lowering.add(std::string(same->second), inputs, {}, result_shape(node));
}

}  // namespace sprat::qnn
