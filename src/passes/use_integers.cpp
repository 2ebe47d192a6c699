#include "passes/use_integers.h"

#include <algorithm>
#include <cmath>

#include "host/evaluate.h"
#include "passes/fold_constants.h"
#include "passes/match.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

// So many products of bytes less their zero points always fit an int32, and a float's digits.
constexpr int64_t kMostInt32Terms = 33'000;
constexpr int64_t kMostFloatTerms = 258;

bool has_one_element(const Value* value) { return element_count(value->shape()) == 1; }

bool has_constant_operands(const Node* node) { return std::ranges::all_of(node->inputs(), &Value::constant); }

bool varies_only_along(const Value* parameter, int64_t axis) {
  return has_one_element(parameter) || element_count(parameter->shape()) == parameter->shape()[axis];
}

// Nothing unless it is a constant well within a float's range, so that it can be moved into another.
std::optional<double> ordinary_scale(const Value* scale) {
  const std::optional<double> step = scalar_of(scale);
  return step && *step > 1e-15 && *step < 1e15 ? step : std::nullopt;
}

Value* as_one_if_uniform(Builder& b, Value* zero_points) {
  const Tensor* all = zero_points->constant();
  if (all == nullptr || all->size() == 0 || zero_points->rank() == 0 ||
      !is_filled_with(zero_points, all->number_at(0)))
    return zero_points;
  return b.scalar(all->dtype(), all->number_at(0));
}

Value* as_integer_product(Builder& b, Node* node) {
  if (node->op() != Op::matmul && node->op() != Op::conv) return nullptr;
  const Node* x = made_by(node->input(0), Op::dequantize);
  const Node* weights = made_by(node->input(1), Op::dequantize);
  if (!x || !weights || !has_one_byte_scale(*x) || !converts_bytes(*weights) ||
      !has_constant_operands(weights))
    return nullptr;
  const auto* conv = std::get_if<ConvAttrs>(&node->attributes());
  const Tensor& integers = *weights->input(0)->constant();
  if ((!conv && integers.shape().size() != 2) || integers.size() == 0 ||
      integers.type().shape != weights->output()->shape())
    return nullptr;
  const int64_t filter_axis = conv || node->attrs<MatMulAttrs>().transpose_b ? 0 : 1;
  if (!varies_only_along(weights->input(1), filter_axis) ||
      !varies_only_along(weights->input(2), filter_axis) ||
      integers.size() / integers.shape()[filter_axis] > kMostInt32Terms ||
      x->input(0)->rank() != x->output()->rank()) {
    return nullptr;
  }

  b.absorb(x);
  b.absorb(weights);
  const int64_t rank = node->output()->rank();
  const auto by_filter = [&](Value* value) {
    Shape shape(rank, 1);
    shape[conv && !conv->channels_last ? 1 : rank - 1] = element_count(value->shape());
    return b.reshape(value, std::move(shape));
  };
  Value* zero_points = as_one_if_uniform(b, weights->input(2));
  if (conv && zero_points->rank() > 0)
    zero_points = b.reshape(zero_points, {element_count(zero_points->shape())});
  Value* sums =
      b.add(conv ? Op::integer_conv : Op::integer_matmul,
            {x->input(0), weights->input(0), b.reshape(x->input(2), {}), zero_points}, node->attributes());
  Value* scale = b.add(Op::mul, {b.reshape(x->input(1), {}), by_filter(weights->input(1))});
  Value* y = b.add(Op::mul, {b.cast(sums, DType::f32), scale});
  return node->inputs().size() > 2 ? b.add(Op::add, {y, by_filter(node->input(2))}) : y;
}

Tensor dequantized(const Tensor& integers, const Tensor& scale, const Tensor& zero_point,
                   const TensorType& type) {
  return host::fold(Op::dequantize, {}, std::vector{integers, scale, zero_point}, type);
}

// Biases and the like, and the weights of a convolution of floats, which would be packed in each run.
Value* as_float_constant(Builder& b, Node* node) {
  constexpr int64_t kSmall = 1 << 14;
  if (node->op() != Op::dequantize || !has_constant_operands(node) || node->output()->dtype() != DType::f32)
    return nullptr;
  const int64_t count = element_count(node->output()->shape()).value();
  const auto wants_floats = [&](const Use& use) {
    const Op op = use.node != nullptr ? use.node->op() : Op::cast;
    if (op == Op::conv) return count <= std::max(kSmall, node->input(0)->constant()->size());
    const bool is_bias = node->input(0)->dtype() == DType::i32;
    return count <= kSmall && (is_bias || (op != Op::cast && is_elementwise(op)) || op == Op::normalize);
  };
  if (!std::ranges::all_of(node->output()->uses(), wants_floats)) return nullptr;
  return b.constant(dequantized(*node->input(0)->constant(), *node->input(1)->constant(),
                                *node->input(2)->constant(), node->output()->type()));
}

bool sums_exactly_in_floats(const Node* node) {
  if (node == nullptr || !node->input(1)->constant() || !node->input(3)->constant()) return false;
  const Tensor& weights = *node->input(1)->constant();
  return node->attrs<ConvAttrs>().groups > 1 && weights.shape()[1] == 1 && weights.shape().size() <= 4 &&
         weights.size() > 0 && weights.size() / weights.shape()[0] <= kMostFloatTerms;
}

Value* depthwise_in_floats(Builder& b, const Node* conv) {
  b.absorb(conv);
  const Tensor& weights = *conv->input(1)->constant();
  const Tensor& zero_points = *conv->input(3)->constant();
  Ints by_filter(weights.shape().size(), 1);
  by_filter[0] = zero_points.size();
  const Tensor one = Tensor::scalar(DType::f32, 1);
  Value* filters = b.constant(
      dequantized(weights, one, zero_points.reshaped(by_filter), {DType::f32, conv->input(1)->shape()}));
  return b.add(Op::conv, {b.add(Op::dequantize, {conv->input(0), b.constant(one), conv->input(2)}), filters},
               conv->attributes());
}

Value* simpler_integer_product(Builder& b, Node* node) {
  if (node->op() == Op::cast && node->output()->dtype() == DType::f32) {
    const Node* conv = made_for_one_by(node->input(0), Op::integer_conv);
    return sums_exactly_in_floats(conv) ? depthwise_in_floats(b, conv) : nullptr;
  }
  if (node->op() != Op::integer_conv && node->op() != Op::integer_matmul) return nullptr;
  if (node->op() == Op::integer_conv && sums_exactly_in_floats(node)) {
    const Node* cast = read_only_by(node->output(), Op::cast);
    return cast && cast->output()->dtype() == DType::f32 ? nullptr
                                                         : b.cast(depthwise_in_floats(b, node), DType::i32);
  }
  Value* zero_points = as_one_if_uniform(b, node->input(3));
  if (zero_points == node->input(3)) return nullptr;
  return b.add(node->op(), {node->input(0), node->input(1), node->input(2), zero_points}, node->attributes());
}

bool is_integer_sum(const Value* value) {
  if (const Node* cast = made_by(value, Op::cast))
    return made_by(cast->input(0), Op::integer_conv) || made_by(cast->input(0), Op::integer_matmul);
  const Node* conv = made_by(value, Op::conv);
  return conv != nullptr && made_by(conv->input(0), Op::dequantize) && conv->attrs<ConvAttrs>().groups > 1;
}

// From quantize(clamp(sums * scale + bias), step), where the clamp and the bias may be absent.
Value* with_step_in_scale(Builder& b, const Node* quantize) {
  const std::optional<double> step = ordinary_scale(quantize->input(1));
  if (!step || *step == 1) return nullptr;
  const Node* clamp = made_for_one_by(quantize->input(0), Op::clamp);
  const Node* add = made_for_one_by((clamp ? clamp : quantize)->input(0), Op::add);
  const Node* mul = made_for_one_by((add ? add : clamp ? clamp : quantize)->input(0), Op::mul);
  if (mul == nullptr || !is_integer_sum(mul->input(0)) || !mul->input(1)->constant() ||
      (add && !add->input(1)->constant()))
    return nullptr;

  for (const Node* node : {mul, add, clamp}) {
    if (node != nullptr) b.absorb(node);
  }
  const auto in_steps = [&](Value* constant) {
    return b.add(Op::div, {constant, b.scalar(DType::f32, *step)});
  };
  Value* y = b.add(Op::mul, {mul->input(0), in_steps(mul->input(1))});
  if (add != nullptr) y = b.add(Op::add, {y, in_steps(add->input(1))});
  if (clamp != nullptr) {
    const auto& [low, high] = clamp->attrs<ClampAttrs>();
    y = b.add(Op::clamp, {y}, ClampAttrs{low / static_cast<float>(*step), high / static_cast<float>(*step)});
  }
  return b.add(Op::quantize, {y, b.scalar(DType::f32, 1), quantize->input(2)});
}

// The bytes that `value` was dequantised from, if `quantize` gives those back.
Value* bytes_behind(const Value* value, const Node* quantize) {
  const Node* dequantize = made_by(value, Op::dequantize);
  const bool undoes =
      dequantize != nullptr && has_one_byte_scale(*dequantize) && ordinary_scale(quantize->input(1)) &&
      scalar_of(quantize->input(2)) &&
      dequantize->input(0)->type() == TensorType{quantize->output()->dtype(), value->shape()} &&
      scalar_of(dequantize->input(1)) == scalar_of(quantize->input(1)) &&
      scalar_of(dequantize->input(2)) == scalar_of(quantize->input(2));
  return undoes ? dequantize->input(0) : nullptr;
}

Value* earlier_quantize(Builder& b, Node* node) {
  if (node->op() != Op::quantize || !has_one_byte_scale(*node) ||
      node->input(0)->rank() != node->output()->rank())
    return nullptr;
  if (const Node* pool = made_for_one_by(node->input(0), Op::pool)) {
    Value* bytes = bytes_behind(pool->input(0), node);
    if (bytes == nullptr || pool->attrs<PoolAttrs>().kind != PoolKind::max) return nullptr;
    b.absorb(pool);
    return b.add(Op::pool, {bytes}, pool->attributes());
  }
  if (const Node* concat = made_for_one_by(node->input(0), Op::concat)) {
    b.absorb(concat);
    std::vector<Value*> pieces;
    for (Value* piece : concat->inputs()) {
      Value* bytes = bytes_behind(piece, node);
      pieces.push_back(bytes != nullptr ? bytes
                                        : b.add(Op::quantize, {piece, node->input(1), node->input(2)}));
    }
    return b.add(Op::concat, pieces, concat->attributes());
  }
  return with_step_in_scale(b, node);
}

}  // namespace

bool use_integers(Graph& graph) {
  bool changed = false;
  for (const auto rule : {as_integer_product, as_float_constant, simpler_integer_product, earlier_quantize}) {
    if (!replace_nodes(graph, rule)) continue;
    fold_constants_but_narrow_weights(graph);
    changed = true;
  }
  return changed;
}

}  // namespace sprat::passes
