#include "onnx/export/spell_out.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/decompose.h"
#include "onnx/export/forms.h"

namespace sprat::onnx {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Value;

Value* apply_number(Builder& b, Op op, Value* x, double number) {
  return b.add(op, {x, b.scalar(x->dtype(), number)});
}

Value* once_more(Builder& b, const Node& node, size_t index, Value* operand,
                 const ir::Attributes& attributes) {
  std::vector<Value*> operands(node.inputs().begin(), node.inputs().end());
  operands[index] = operand;
  return b.add(node.op(), std::move(operands), attributes);
}

// As PyTorch exports it, which is what engines look for.
Value* spelled_gelu(Builder& b, Value* x, bool tanh_approximation) {
  if (!tanh_approximation) {
    Value* curve = b.add(Op::erf, {apply_number(b, Op::div, x, std::numbers::sqrt2)});
    return apply_number(b, Op::mul, b.add(Op::mul, {x, apply_number(b, Op::add, curve, 1)}), 0.5);
  }
  Value* half = apply_number(b, Op::mul, x, 0.5);
  Value* inner = b.add(Op::add, {x, apply_number(b, Op::mul, apply_number(b, Op::pow, x, 3), 0.044715)});
  Value* curve = b.add(Op::tanh, {apply_number(b, Op::mul, inner, std::sqrt(2 / std::numbers::pi))});
  return b.add(Op::mul, {half, apply_number(b, Op::add, curve, 1)});
}

// The same. Squares would overflow 16-bit floats.
Value* spelled_norm(Builder& b, const Node& node) {
  const auto& attrs = node.attrs<ir::NormalizeAttrs>();
  const DType dtype = node.output()->dtype();
  Value* x = b.cast(node.input(0), dtype == DType::f64 ? dtype : DType::f32);
  if (!attrs.rms) x = b.add(Op::sub, {x, b.reduce(x, ir::ReduceKind::mean, attrs.axes)});
  Value* variance = b.reduce(apply_number(b, Op::pow, x, 2), ir::ReduceKind::mean, attrs.axes);
  Value* y = b.add(Op::div, {x, b.add(Op::sqrt, {apply_number(b, Op::add, variance, attrs.epsilon)})});
  y = b.cast(y, dtype);
  if (node.inputs().size() > 1) y = b.add(Op::mul, {y, node.input(1)});
  return node.inputs().size() > 2 ? b.add(Op::add, {y, node.input(2)}) : y;
}

Value* conversion_as_arithmetic(Builder& b, const Node& node) {
  Value* scale = node.input(1);
  const DType working = scale->dtype() == DType::f64 ? DType::f64 : DType::f32;
  Value* zero_point = b.cast(node.input(2), working);
  const DType dtype = node.output()->dtype();
  if (node.op() == Op::dequantize) {
    Value* steps = b.add(Op::sub, {b.cast(node.input(0), working), zero_point});
    return b.cast(b.add(Op::mul, {steps, b.cast(scale, working)}), dtype);
  }
  Value* steps = b.add(Op::round, {b.cast(b.add(Op::div, {node.input(0), scale}), working)});
  const float count = std::ldexp(1.0F, static_cast<int>(8 * size_of(dtype)));
  const float low = dtype <= DType::i64 ? -count / 2 : 0;
  return b.cast(b.add(Op::clamp, {b.add(Op::add, {steps, zero_point})}, ir::ClampAttrs{low, low + count - 1}),
                dtype);
}

// ONNX wants the scale and the zero point in one shape.
Value* with_even_parameters(Builder& b, const Node& node, const QuantizationForm& form) {
  if (!form.axis) return nullptr;
  ir::Shape shape = form.parameters;
  if (!form.block_size) {
    shape.assign(node.output()->rank(), 1);
    shape[*form.axis] = form.parameters[0];
  }
  if (node.input(1)->shape() == shape && node.input(2)->shape() == shape) return nullptr;
  const auto filled = [&](Value* parameter) {
    const ir::Tensor* number = parameter->constant();
    if (!number || number->size() != 1 || !ir::is_static(shape)) return b.broadcast(parameter, shape);
    // Engines match quantised operators only with constant parameters.
    std::vector<std::byte> bytes;
    for (int64_t left = ir::element_count(shape).value(); left > 0; --left) {
      bytes.insert(bytes.end(), number->bytes().begin(), number->bytes().end());
    }
    return b.constant(ir::Tensor::copy_of(number->dtype(), ir::to_ints(shape), bytes));
  };
  return b.add(node.op(), {node.input(0), filled(node.input(1)), filled(node.input(2))});
}

template <class Attrs>
Value* with_channels_first(Builder& b, const Node& node) {
  Attrs attrs = node.attrs<Attrs>();
  if (!std::exchange(attrs.channels_last, false)) return nullptr;
  ir::Ints to_first(node.output()->rank());
  std::iota(to_first.begin(), to_first.end(), 0);
  ir::Ints to_last = to_first;
  std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  return b.transpose(once_more(b, node, 0, b.transpose(node.input(0), to_first), attrs), to_last);
}

Value* with_padding_in_front(Builder& b, const Node& conv) {
  ir::ConvAttrs attrs = conv.attrs<ir::ConvAttrs>();
  if ((ir::is_static(attrs.before) && ir::is_static(attrs.after)) || automatic_padding(conv)) return nullptr;
  const ir::Shape none(attrs.before.size(), 0);
  ir::PadAttrs amounts{std::exchange(attrs.before, none), std::exchange(attrs.after, none)};
  for (ir::Shape* side : {&amounts.before, &amounts.after}) side->insert(side->begin(), 2, 0);
  Value* x = conv.input(0);
  return once_more(b, conv, 0, b.add(Op::pad, {x, b.scalar(x->dtype(), 0)}, amounts), attrs);
}

// ONNX's shape inference long counted a last window that starts beyond the data, which engines leave out. So
// where there would be one, this takes off the padding and data that no window reaches.
Value* without_unreached_end(Builder& b, const Node& pool) {
  ir::PoolAttrs attrs = pool.attrs<ir::PoolAttrs>();
  Value* x = pool.input(0);
  bool changed = false;
  for (int64_t axis = 0; attrs.ceil_mode && axis < std::ssize(attrs.window); ++axis) {
    const ir::Dim size = x->shape()[2 + axis];
    const ir::Dim last_start =
        (pool.output()->shape()[2 + axis] - 1) * attrs.strides[axis] - attrs.before[axis];
    const ir::Dim end = last_start + (attrs.window[axis] - 1) * attrs.dilations[axis] + 1;
    if (!ir::is_static(ir::Shape{size, end, attrs.after[axis]}) || end.value() < 1 ||
        end.value() >= size.value() + attrs.after[axis].value()) {
      continue;
    }
    attrs.after[axis] = ir::max(end - size, 0);
    x = b.slice(x, 2 + axis, 0, ir::min(end, size));
    changed = true;
  }
  return changed ? b.add(Op::pool, {x}, attrs) : nullptr;
}

// Merged with a transpose that made `x`.
Value* transposed_once(Builder& b, Value* x, ir::Ints perm) {
  const Node* before = x->producer();
  if (!before || before->op() != Op::transpose) return b.transpose(x, std::move(perm));
  for (int64_t& axis : perm) axis = before->attrs<ir::TransposeAttrs>().perm[axis];
  return b.transpose(before->input(0), std::move(perm));
}

// Engines fold a scale into a product only if no transpose lies between them.
Value* with_scale_behind(Builder& b, const Node& transpose) {
  const Node* user = transpose.output()->only_user();
  const Node* scaling = transpose.input(0)->producer();
  if (!user || user->op() != Op::matmul || !scaling || !transpose.input(0)->only_user() ||
      (scaling->op() != Op::mul && scaling->op() != Op::div)) {
    return nullptr;
  }
  const ir::Tensor* factor = scaling->input(1)->constant();
  Value* x = scaling->input(0);
  if (!factor || factor->size() != 1 || x->rank() != scaling->output()->rank()) return nullptr;
  x = transposed_once(b, x, transpose.attrs<ir::TransposeAttrs>().perm);
  Value* result = b.add(scaling->op(), {x, scaling->input(1)});
  result->producer()->origin = scaling->origin;
  return result;
}

// The type in which ONNX and ONNX Runtime can do to `dtype` what the operator does.
DType type_with_kernel(const Node& node, DType dtype, int64_t opset) {
  const bool is_narrow = !is_float(dtype) && size_of(dtype) < 4;
  const bool is_byte = dtype == DType::i8 || dtype == DType::u8;
  const auto wide_if = [&](bool lacks_kernel) { return lacks_kernel ? DType::i32 : dtype; };
  switch (node.op()) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div: return wide_if(is_narrow && opset < kOpsetOfNarrowArithmetic);
    case Op::select: return dtype == DType::u64 ? DType::i64 : wide_if(is_narrow && dtype != DType::u8);
    case Op::pad: return wide_if(is_narrow && size_of(dtype) == 2);
    case Op::min:
    case Op::max:
    case Op::arg_reduce: return wide_if(is_narrow && !is_byte);
    case Op::reduce:
      return wide_if(is_narrow && !(is_byte && node.attrs<ir::ReduceAttrs>().kind >= ir::ReduceKind::min));
    case Op::pow: return is_narrow || dtype == DType::u32 || dtype == DType::u64 ? DType::i64 : dtype;
    case Op::cumsum:
    case Op::matmul: return wide_if(is_narrow);
    default: return dtype;
  }
}

Value* in_type_with_kernel(Builder& b, const Node& node, int64_t opset) {
  if (node.inputs().empty()) return nullptr;
  const DType dtype = node.inputs().back()->dtype();
  const DType working = type_with_kernel(node, dtype, opset);
  if (working == dtype) return nullptr;
  std::vector<Value*> operands(node.inputs().begin(), node.inputs().end());
  for (Value*& operand : std::span(operands).subspan(node.op() == Op::select ? 1 : 0)) {
    operand = b.cast(operand, working);
  }
  return b.cast(b.add(node.op(), std::move(operands), node.attributes()), node.output()->dtype());
}

class Speller {
 public:
  Speller(ir::Graph& graph, int64_t opset) : graph_(graph), opset_(opset) {}

  // What a node is replaced by may need spelling out in turn, so this goes on until a round finds nothing.
  bool run_round() {
    bool changed = false;
    for (Node* node : graph_.nodes()) {
      if (node->erased()) continue;
      Builder builder(graph_, node);
      if (needs_pieces(*node)) {
        ir::decompose(graph_, node);
        changed = true;
      } else if (Value* value = replacement(builder, *node)) {
        graph_.replace_uses(node->output(), value);
        graph_.erase(node);
        changed = true;
      }
    }
    return changed;
  }

 private:
  bool needs_pieces(const Node& node) const {
    if (node.op() != Op::hard_swish) return node.op() == Op::attention;
    return opset_ < kOpsetOfHardSwish || node.output()->dtype() == DType::f64 ||
           node.output()->dtype() == DType::bf16;
  }

  Value* replacement(Builder& b, const Node& node) {
    switch (node.op()) {
      case Op::gelu:
        if (opset_ >= kOpsetOfGelu) return nullptr;
        return spelled_gelu(b, node.input(0), node.attrs<ir::GeluAttrs>().tanh_approximation);
      case Op::transpose: return with_scale_behind(b, node);
      case Op::silu: return b.add(Op::mul, {node.input(0), b.add(Op::sigmoid, {node.input(0)})});
      case Op::normalize: return norm_form(node, opset_) ? nullptr : spelled_norm(b, node);
      case Op::quantize:
      case Op::dequantize: {
        const std::optional<QuantizationForm> form = quantization_form(node, opset_);
        return form ? with_even_parameters(b, node, *form) : conversion_as_arithmetic(b, node);
      }
      case Op::gather_nd:
      case Op::scatter_nd:
        if (node.input(1)->dtype() == DType::i64) return nullptr;
        return once_more(b, node, 1, b.cast(node.input(1), DType::i64), node.attributes());
      case Op::conv:
        if (Value* result = with_channels_first<ir::ConvAttrs>(b, node)) return result;
        return with_padding_in_front(b, node);
      case Op::pool:
        if (Value* result = with_channels_first<ir::PoolAttrs>(b, node)) return result;
        return opset_ < kOpsetOfExactCeilMode ? without_unreached_end(b, node) : nullptr;
      case Op::matmul:
      case Op::integer_matmul: {
        const bool fits_gemm = node.input(0)->rank() == 2 && is_float(node.output()->dtype());
        if (node.attrs<ir::MatMulAttrs>().transpose_b && !fits_gemm) return plain_product(b, node);
        break;
      }
      default: break;
    }
    return in_type_with_kernel(b, node, opset_);
  }

  Value* plain_product(Builder& b, const Node& node) {
    std::vector<Value*> operands(node.inputs().begin(), node.inputs().end());
    operands[1] = flipped(b, operands[1]);
    if (node.op() == Op::integer_matmul && operands[3]->rank() > 0) operands[3] = flipped(b, operands[3]);
    return b.add(node.op(), std::move(operands), ir::MatMulAttrs{});
  }

  // With its last two axes swapped. All the products of one value share this.
  Value* flipped(Builder& b, Value* x) {
    Value*& result = flipped_[x->id()];
    if (result) return result;
    ir::Ints perm(x->rank());
    std::iota(perm.begin(), perm.end(), 0);
    std::swap(perm.back(), perm[perm.size() - 2]);
    result = transposed_once(b, x, std::move(perm));
    return result;
  }

  ir::Graph& graph_;
  int64_t opset_;
  std::unordered_map<int64_t, Value*> flipped_;
};

void spell_out_with_regions(ir::Graph& graph, int64_t opset) {
  while (Speller(graph, opset).run_round()) {
  }
  for (Node* node : graph.nodes()) {
    for (ir::Graph& region : node->regions()) spell_out_with_regions(region, opset);
  }
}

}  // namespace

void spell_out(ir::Graph& graph, int64_t opset) {
  spell_out_with_regions(graph, opset);
  graph.remove_unused();
}

}  // namespace sprat::onnx
