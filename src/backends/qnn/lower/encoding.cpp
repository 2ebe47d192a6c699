#include "backends/qnn/lower/encoding.h"

#include <algorithm>
#include <cmath>

#include "backends/qnn/lower/refusal.h"
#include "ir/patterns.h"

namespace sprat::qnn {

using ir::Op;

bool is_fixed_point(DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; }

bool only_moves(const ir::Node* node) {
  constexpr std::array kMoves = {Op::reshape,   Op::transpose, Op::slice,
                                 Op::broadcast, Op::gather,    Op::gather_nd};
  return node != nullptr && std::ranges::count(kMoves, node->op()) > 0;
}

Quantization quantization_of(const ir::Node& conversion) {
  const ir::Tensor* scales = conversion.input(1)->constant();
  const ir::Tensor* zeros = conversion.input(2)->constant();
  if (!scales || !zeros) refuse("it takes only constant scales and zero points");
  if (conversion.input(0)->shape() != conversion.output()->shape()) refuse("its scales enlarge the data");
  Quantization result;
  for (const ir::Tensor* parameter : {scales, zeros}) {
    for (int32_t axis = 0; axis < std::ssize(parameter->shape()); ++axis) {
      if (parameter->shape()[axis] == 1) continue;
      if (result.axis.value_or(axis) != axis) refuse("it has no scales by block");
      result.axis = axis;
    }
  }
  for (int64_t i = 0; i < std::max(scales->size(), zeros->size()); ++i) {
    const auto scale = static_cast<float>(scales->number_at(i % scales->size()));
    if (!std::isnormal(scale) || scale < 0) refuse("it needs positive scales, but one is ", scale);
    result.scales.push_back(scale);
    result.zero_points.push_back(static_cast<int32_t>(zeros->integer_at(i % zeros->size())));
  }
  return result;
}

Quantization encoding_of(const ir::Value& integers) {
  const auto whole = [](const ir::Node& conversion) {
    Quantization found = quantization_of(conversion);
    if (found.axis) refuse("it has scales by axis only for weights");
    return found;
  };
  const ir::Value* source = &integers;
  while (only_moves(source->producer())) source = source->producer()->input(0);
  if (const ir::Node* quantize = ir::made_by(source, Op::quantize)) return whole(*quantize);

  for (std::vector pending = {source}; !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    for (const ir::Use& use : value->uses()) {
      if (!use.node || use.index != 0) continue;
      if (use.node->op() == Op::dequantize) return whole(*use.node);
      if (only_moves(use.node)) pending.push_back(use.node->output());
    }
  }
  return {{1}, {0}};
}

}  // namespace sprat::qnn
