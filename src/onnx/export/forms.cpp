#include "onnx/export/forms.h"

#include <algorithm>

namespace sprat::onnx {
namespace {

template <class Attrs>
std::optional<std::string> padding_that_keeps_size(const ir::Node& node, const Attrs& attrs) {
  const ir::Shape window = window_of(node);
  bool more_after = true;
  bool more_before = true;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const ir::Dim& size = node.input(0)->shape()[2 + axis];
    const ir::Dim last_start = (ir::ceil_div(size, attrs.strides[axis]) - 1) * attrs.strides[axis];
    const ir::Dim total = ir::max(last_start + (window[axis] - 1) * attrs.dilations[axis] + 1 - size, 0);
    if (attrs.before[axis] + attrs.after[axis] != total) return std::nullopt;
    more_after &= attrs.before[axis] == ir::floor_div(total, 2);
    more_before &= attrs.before[axis] == ir::ceil_div(total, 2);
  }
  if (!more_after && !more_before) return std::nullopt;
  return more_after ? "SAME_UPPER" : "SAME_LOWER";
}

}  // namespace

ir::Shape without_leading_ones(const ir::Shape& shape) {
  return {std::ranges::find_if(shape, [](const ir::Dim& size) { return size != 1; }), shape.end()};
}

bool are_last_axes(const ir::Ints& axes, int64_t rank) {
  return !axes.empty() && axes.front() == rank - std::ssize(axes);
}

std::optional<NormForm> norm_form(const ir::Node& normalize, int64_t opset) {
  const auto& attrs = normalize.attrs<ir::NormalizeAttrs>();
  const ir::Value* x = normalize.input(0);
  const std::span parameters = normalize.inputs().subspan(1);
  // ONNX's norms take their statistics in float32.
  if (x->dtype() == DType::f64 || parameters.empty() || !are_last_axes(attrs.axes, x->rank()))
    return std::nullopt;
  const auto vary_along = [&](int64_t first, int64_t end) {
    ir::Shape shape(x->rank(), 1);
    std::copy(x->shape().begin() + first, x->shape().begin() + end, shape.begin() + first);
    return std::ranges::all_of(parameters, [&](const ir::Value* each) { return each->shape() == shape; });
  };

  const int64_t first = attrs.axes.front();
  const bool has_operator =
      attrs.rms ? opset >= kOpsetOfRmsNorm && parameters.size() == 1 : opset >= kOpsetOfLayerNorm;
  if (has_operator && vary_along(first, x->rank())) {
    return NormForm{.op_type = attrs.rms ? "RMSNormalization" : "LayerNormalization",
                    .axis = first - x->rank(),
                    .parameters = {x->shape().begin() + first, x->shape().end()}};
  }
  if (!attrs.rms && first == 2 && parameters.size() == 2 && x->dtype() != DType::bf16 && vary_along(1, 2)) {
    return NormForm{.op_type = "InstanceNormalization", .parameters = {x->shape()[1]}};
  }
  return std::nullopt;
}

std::optional<QuantizationForm> quantization_form(const ir::Node& node, int64_t opset) {
  const ir::Value* x = node.input(0);
  if (x->shape() != node.output()->shape() || node.input(1)->dtype() == DType::f64) return std::nullopt;
  ir::Shape parameters(x->rank(), 1);
  ir::Ints varying;
  ir::Ints shared;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    for (const ir::Value* parameter : node.inputs().subspan(1)) {
      if (parameter->rank() > 0 && parameter->shape()[axis] != 1) parameters[axis] = x->shape()[axis];
    }
    if (x->shape()[axis] != 1) (parameters[axis] == 1 ? shared : varying).push_back(axis);
  }
  if (varying.empty()) return QuantizationForm{};
  if (varying.size() == 1)
    return QuantizationForm{.parameters = {parameters[varying[0]]}, .axis = varying[0]};

  if (opset < kOpsetOfBlocks || shared.size() > 1 || x->dtype() == DType::i32) return std::nullopt;
  if (shared.empty()) return QuantizationForm{.parameters = parameters, .axis = 0, .block_size = 1};
  const ir::Dim& block = x->shape()[shared[0]];
  if (!block.is_constant() || block == 0) return std::nullopt;
  return QuantizationForm{.parameters = parameters, .axis = shared[0], .block_size = block.value()};
}

ir::Shape window_of(const ir::Node& node) {
  if (node.op() == ir::Op::pool) return ir::to_shape(node.attrs<ir::PoolAttrs>().window);
  return {node.input(1)->shape().begin() + 2, node.input(1)->shape().end()};
}

std::optional<std::string> automatic_padding(const ir::Node& node) {
  return node.op() == ir::Op::pool ? padding_that_keeps_size(node, node.attrs<ir::PoolAttrs>())
                                   : padding_that_keeps_size(node, node.attrs<ir::ConvAttrs>());
}

}  // namespace sprat::onnx
