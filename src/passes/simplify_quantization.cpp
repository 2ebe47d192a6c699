#include "passes/simplify_quantization.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "passes/axis_map.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rank/conversion.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Stands for the axis of parameters that are the same everywhere.
constexpr int64_t kPerTensor = -1;

/// Nothing for blocks, or if the parameters enlarge the data.
std::optional<int64_t> parameter_axis(const Node* conversion) {
  if (!is_conversion(conversion)) return std::nullopt;
  return scaled_axis(conversion).value_or(kPerTensor);
}

/// The axis of the node's result that is `axis` of its operand.
std::optional<int64_t> axis_behind(const Node* move, int64_t axis) {
  if (axis == kPerTensor) return axis;
  switch (move->op()) {
    case Op::reshape: return AxisSpan::of(move->input(0)->shape(), axis).axis_in(move->output()->shape());
    case Op::transpose: return inverse(move->attrs<TransposeAttrs>().perm)[axis];
    case Op::gather: {
      const int64_t gathered = move->attrs<AxisAttrs>().axis;
      if (axis == gathered) return std::nullopt;
      return axis < gathered ? axis : axis + move->input(1)->rank() - 1;
    }
    default: return axis;
  }
}

/// The reverse, for a reshape or a transpose.
std::optional<int64_t> axis_in_front_of(const Node* move, int64_t axis) {
  if (axis == kPerTensor) return axis;
  if (move->op() == Op::transpose) return move->attrs<TransposeAttrs>().perm[axis];
  return AxisSpan::of(move->output()->shape(), axis).axis_in(move->input(0)->shape());
}

/// The node once more, on behalf of its own origin and with other operands in place of its first.
Value* repeat_on(Builder& builder, const Node* node, std::vector<Value*> operands) {
  const auto rest = node->inputs().subspan(operands.size());
  operands.insert(operands.end(), rest.begin(), rest.end());
  Value* result = builder.add(node->op(), std::move(operands), node->attributes());
  result->producer()->origin = node->origin;
  return result;
}

/// A scale or a zero point, shaped to vary along `axis` of `x`.
Value* laid_along(Builder& builder, Value* parameter, const Value* x, int64_t axis) {
  const Dim count = element_count(parameter->shape());
  if (count == 1 || axis == kPerTensor) return builder.reshape(parameter, {});
  Shape shape(x->rank(), 1);
  shape[axis] = count;
  return builder.reshape(parameter, std::move(shape));
}

Value* dequantize_later(Builder& builder, const Node* move) {
  const Node* dequantize = made_by(move->input(0), Op::dequantize);
  const auto axis = parameter_axis(dequantize);
  const auto new_axis = axis ? axis_behind(move, *axis) : std::nullopt;
  if (!axis || !new_axis) return nullptr;

  std::vector<Value*> operands = {repeat_on(builder, move, {dequantize->input(0)})};
  for (Value* parameter : dequantize->inputs().subspan(1)) {
    if (move->op() == Op::slice && element_count(parameter->shape()) != 1) {
      const auto& [starts, sizes, steps] = move->attrs<SliceAttrs>();
      parameter = builder.slice(parameter, *axis, starts[*axis], sizes[*axis], steps[*axis]);
    }
    operands.push_back(laid_along(builder, parameter, operands[0], *new_axis));
  }
  return repeat_on(builder, dequantize, std::move(operands));
}

/// A clamp in front of the quantise goes with it.
Value* quantize_earlier(Builder& builder, const Node* quantize) {
  std::optional<int64_t> axis = parameter_axis(quantize);
  if (!axis) return nullptr;
  const Node* clamp = made_for_one_by(quantize->input(0), Op::clamp);
  Value* x = (clamp != nullptr ? clamp : quantize)->input(0);
  std::vector<const Node*> moves;
  for (; is_layout(x->producer()) && x->only_user() != nullptr; x = moves.back()->input(0)) {
    const auto earlier = axis_in_front_of(x->producer(), *axis);
    if (!earlier) break;
    axis = earlier;
    moves.push_back(x->producer());
  }
  if (moves.empty()) return nullptr;

  if (clamp != nullptr) x = repeat_on(builder, clamp, {x});
  x = repeat_on(builder, quantize,
                {x, laid_along(builder, quantize->input(1), x, *axis),
                 laid_along(builder, quantize->input(2), x, *axis)});
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) x = repeat_on(builder, *move, {x});
  return x;
}

/// Whether multiplying by each scale and dividing again leaves any integer of the type within a half of
/// itself.
bool survives_scaling(DType integers, const Tensor& scales) {
  constexpr double kLargestFloat16 = 65504;
  const int64_t bytes = size_of(integers);
  const bool is_float16 = scales.dtype() == DType::f16;
  // The two roundings need three digits more than the integers have. A bfloat16 has only 8.
  if (scales.dtype() == DType::bf16 || bytes >= size_of(scales.dtype())) return false;
  const double largest = std::ldexp(is_float16 ? kLargestFloat16 : std::numeric_limits<float>::max(),
                                    -8 * static_cast<int>(bytes));
  for (int64_t index = 0; index < scales.size(); ++index) {
    const double magnitude = std::abs(scales.number_at(index));
    if (magnitude == 0 || !std::islessequal(magnitude, largest)) return false;
  }
  return true;
}

/// A constant of one element is the same at any rank.
bool is_same_parameter(const Value* first, const Value* second) {
  const Tensor* a = first->constant();
  const Tensor* b = second->constant();
  if (a == nullptr || b == nullptr) return first == second;
  return a->size() == 1 && b->size() == 1 ? a->reshaped({}) == b->reshaped({}) : *a == *b;
}

Value* cancel_round_trip(const Node* quantize) {
  const Node* dequantize = made_by(quantize->input(0), Op::dequantize);
  if (dequantize == nullptr) return nullptr;
  Value* integers = dequantize->input(0);
  const Tensor* scales = quantize->input(1)->constant();
  const bool cancels =
      scales != nullptr && integers->type() == quantize->output()->type() &&
      std::ranges::equal(quantize->inputs().subspan(1), dequantize->inputs().subspan(1), is_same_parameter) &&
      survives_scaling(integers->dtype(), *scales);
  return cancels ? integers : nullptr;
}

}  // namespace

bool simplify_quantization(Graph& graph) {
  return replace_nodes(graph, [](Builder& builder, Node* node) -> Value* {
    switch (node->op()) {
      case Op::reshape:
      case Op::transpose:
      case Op::slice:
      case Op::gather: return dequantize_later(builder, node);
      case Op::quantize:
        if (Value* integers = cancel_round_trip(node)) return integers;
        return quantize_earlier(builder, node);
      default: return nullptr;
    }
  });
}

}  // namespace sprat::passes
