#include "backends/cpu/ops/epilogue.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/ops/conv.h"
#include "backends/cpu/ops/elementwise.h"
#include "backends/cpu/ops/narrow_weights.h"
#include "backends/cpu/ops/quantization.h"
#include "ir/patterns.h"

namespace sprat::cpu {
namespace {

Activation activation_of(const ir::Node& node) {
  switch (node.op()) {
    case ir::Op::clamp: return Activation::clamp;
    case ir::Op::gelu:
      return node.attrs<ir::GeluAttrs>().tanh_approximation ? Activation::gelu_tanh : Activation::gelu;
    case ir::Op::silu: return Activation::silu;
    case ir::Op::hard_swish: return Activation::hard_swish;
    case ir::Op::sigmoid: return Activation::sigmoid;
    case ir::Op::tanh: return Activation::tanh;
    default: return Activation::none;
  }
}

bool is_bias_for(const ir::Value* result, const ir::Value* addend) {
  return addend->constant() != nullptr && addend->rank() > 0 &&
         addend->shape().back() == result->shape().back() &&
         addend->shape().back() == addend->constant()->size();
}

bool is_scale_for(const ir::Value* result, const ir::Value* factor) {
  const ir::Dim count = ir::element_count(factor->shape());
  return count == 1 || (count == factor->shape().back() && count == result->shape().back());
}

View bind_bias(Binder& binder, Slot slot, bool is_constant) {
  View bias = binder.view(slot);
  if (is_constant) return bias;
  return emit_padded(binder, bias, {0}, {round_up(bias.size(), kPanel) - bias.size()});
}

View bind_residual(Binder& binder, Slot slot, const Ints& shape) {
  const View residual = binder.view(slot).broadcast(shape);
  const std::optional<View> rows = residual.as_rows();
  return rows ? *rows : *binder.dense(residual).as_rows();
}

}  // namespace

bool takes_epilogue(const ir::Node& node) {
  if (const auto* attrs = std::get_if<ir::ConvAttrs>(&node.attributes()); attrs && !attrs->channels_last)
    return false;
  if (has_packed_integers(node)) return true;
  return node.output()->dtype() == DType::f32 && (node.op() == ir::Op::matmul || node.op() == ir::Op::conv);
}

EpilogueNodes::EpilogueNodes(const ir::Node* head)
    : result(head->output()),
      finishes(result->dtype() == DType::i32 || (head->op() == ir::Op::conv && suits_depthwise(*head))),
      bias(head->inputs().size() == 3 ? head->input(2) : nullptr) {}

bool EpilogueNodes::extend(const ir::Node* next) {
  const bool activated = settings.activation != Activation::none;
  if (quantize != nullptr) {
    if (dequantize || next->op() != ir::Op::dequantize || next->input(0) != result ||
        next->input(2) != quantize->input(2) || !has_one_byte_scale(*next) ||
        rows_read_at_once(next->output()) == 0) {
      return false;
    }
    dequantize = next;
  } else if (result->dtype() == DType::i32) {
    if (next->op() != ir::Op::cast || next->output()->dtype() != DType::f32) return false;
  } else if (next->op() == ir::Op::quantize) {
    if (!finishes || next->input(0) != result || !has_one_byte_scale(*next)) return false;
    quantize = next;
  } else if (next->op() == ir::Op::mul) {
    const ir::Value* factor = other_operand(next, result);
    if (!finishes || scale || bias || residual || activated || !is_scale_for(result, factor)) return false;
    scale = factor;
  } else if (next->op() == ir::Op::add) {
    const ir::Value* addend = other_operand(next, result);
    if (residual != nullptr) return false;
    if (bias == nullptr && !activated && is_bias_for(result, addend)) {
      bias = addend;
    } else {
      residual = addend;
      settings.residual_last = activated;
    }
  } else {
    if (activated || activation_of(*next) == Activation::none) return false;
    settings.activation = activation_of(*next);
    if (next->op() == ir::Op::clamp) {
      settings.low = next->attrs<ir::ClampAttrs>().low;
      settings.high = next->attrs<ir::ClampAttrs>().high;
    }
  }
  result = next->output();
  return true;
}

Epilogue BoundEpilogue::at(const float* residual_start, int64_t row, int64_t column) const {
  Epilogue epilogue = settings;
  if (residual_start != nullptr) {
    epilogue.residual_stride = residual.strides[0];
    epilogue.residual = residual_start + row * epilogue.residual_stride + column;
  }
  return epilogue;
}

Finishing BoundEpilogue::finishing(const Frame& frame, int64_t columns, int64_t row, int64_t column) const {
  static constexpr float kOne = 1;
  const int64_t scale_step = scale.buffer >= 0 && scale.size() > 1 ? 1 : 0;
  const Output type = second_step.buffer >= 0 ? Output::dequantized_bytes
                      : step.buffer >= 0      ? Output::bytes
                      : dtype == DType::i32   ? Output::sums
                                              : Output::floats;
  std::byte* output = frame.at<std::byte>(6);
  return {.scales = frame.at(2) ? frame.at(2) + column * scale_step : &kOne,
          .scale_step = scale_step,
          .bias = frame.at(0) ? frame.at(0) + column : nullptr,
          .epilogue = at(frame.at(1), row, column),
          .type = type,
          .bytes = step.buffer >= 0 ? read_byte_scale(frame.at(3), frame.at<uint8_t>(4), zero_point.dtype)
                                    : ByteScale(),
          .second_step = frame.at(5) ? *frame.at(5) : 1,
          .output = output ? output + (row * columns + column) * (type == Output::bytes ? 1 : 4) : nullptr,
          .output_stride = columns};
}

BindFunction with_epilogue(Lowering& lowering, const Group& group, BindHead head) {
  const std::span<const ir::Node* const> tail = std::span(group).subspan(1);
  const auto slot_of = [&](const ir::Value* value) {
    return value ? std::optional(lowering.slot(value)) : std::nullopt;
  };
  EpilogueNodes nodes(group.front());
  const std::optional<Slot> own_bias = slot_of(nodes.bias);
  for (const ir::Node* node : tail) nodes.extend(node);

  return
      [head = std::move(head), head_result = lowering.slot(group.front()->output()), own_bias,
       bias = slot_of(nodes.bias), constant_bias = nodes.bias && nodes.bias->constant(),
       residual = slot_of(nodes.residual), settings = nodes.settings, scale = slot_of(nodes.scale),
       quantize = nodes.quantize ? lowering.slots(nodes.quantize->inputs().subspan(1)) : std::vector<Slot>(),
       second_step = slot_of(nodes.dequantize ? nodes.dequantize->input(1) : nullptr),
       head_dtype = group.front()->output()->dtype(), dtype = nodes.result->dtype(),
       apart = tail.empty() ? BindFunction() : lower_chain(lowering, tail)](Binder& binder,
                                                                            const Ints& shape) {
        BoundEpilogue epilogue = {.dtype = head_dtype};
        const Ints head_shape = binder.shape(head_result);
        // Only a run's sizes show whether a residual broadcasts the product to a larger shape.
        if (head_shape != shape) {
          if (own_bias) epilogue.bias = bind_bias(binder, *own_bias, constant_bias);
          binder.define(head_result, head(binder, head_shape, epilogue));
          return apart(binder, shape);
        }
        epilogue.settings = settings;
        epilogue.dtype = dtype;
        if (second_step) epilogue.second_step = binder.view(*second_step);
        if (scale) epilogue.scale = binder.dense(*scale);
        if (!quantize.empty()) {
          epilogue.step = binder.view(quantize[0]);
          epilogue.zero_point = binder.view(quantize[1]);
        }
        if (bias) epilogue.bias = bind_bias(binder, *bias, constant_bias);
        if (residual) epilogue.residual = bind_residual(binder, *residual, shape);
        return head(binder, shape, epilogue);
      };
}

}  // namespace sprat::cpu
