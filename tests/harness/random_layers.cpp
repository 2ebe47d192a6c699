// The layers of networks, each in several spellings.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/random_builder.h"
#include "harness/tensors.h"

namespace sprat::testing {

using namespace ir;

namespace {

Value* product_in_any_order(RandomBuilder& b, const std::vector<Value*>& factors) {
  Value* result = nullptr;
  for (const int64_t index : b.permutation(std::ssize(factors))) {
    result = result != nullptr ? b.commuted(Op::mul, result, factors[index]) : factors[index];
  }
  return result;
}

Value* gelu_gate(RandomBuilder& b, Value* x) {
  if (b.one_in(2)) return b.map(Op::erf, {b.map(Op::div, {x, b.nearly(std::numbers::sqrt2)})});
  Value* cube = b.one_in(2) ? b.map(Op::pow, {x, b.number(3)}) : product_in_any_order(b, {x, x, x});
  Value* sum = b.commuted(Op::add, x, b.commuted(Op::mul, cube, b.nearly(0.044715)));
  return b.map(Op::tanh, {b.commuted(Op::mul, sum, b.nearly(0.7978845608))});
}

/// Padding that lets a window fit an axis of any size.
std::pair<Dim, Dim> padding_for(RandomBuilder& b, const Dim& size, int64_t span) {
  if (provably_at_most(span, size) && b.one_in(2)) return {0, 0};
  const int64_t before = b.between(0, span - 1);
  return {before, span - 1 - before};
}

Value* maybe_padded(RandomBuilder& b, Value* x, double fill) {
  if (!b.one_in(3)) return x;
  PadAttrs pad{Shape(x->rank(), 0), Shape(x->rank(), 0), b.one_in(5) ? PadMode::edge : PadMode::constant};
  for (int64_t axis = b.one_in(6) ? 1 : 2; axis < x->rank(); ++axis) {
    pad.before[axis] = b.between(0, 1);
    pad.after[axis] = b.between(0, 1);
  }
  return b.add(Op::pad, {x, b.number(b.one_in(6) ? 0.5 : fill)}, pad);
}

/// A constant that broadcasts to `x` and varies along those of `axes` that have a fixed size.
Value* along(RandomBuilder& b, const Value* x, const Ints& axes, double spread, double centre) {
  Ints shape(x->rank(), 1);
  for (const int64_t axis : axes) shape[axis] = x->shape()[axis].is_constant() ? x->shape()[axis].value() : 1;
  return b.weights(shape, spread, centre);
}

Value* random_integers(RandomBuilder& b, DType dtype, const Ints& shape) {
  return b.constant(random_tensor(dtype, shape, b.between(0, INT32_MAX)));
}

/// Now and then they are stored as integers, with a scale for each index of `axis`.
Value* layer_weights(RandomBuilder& b, const Ints& shape, double spread, int64_t axis) {
  if (!b.one_in(8)) return b.weights(shape, spread);
  Value* integers = random_integers(b, DType::i8, shape);
  Value* scale = along(b, integers, {axis}, spread / 32, spread / 10);
  return b.add(Op::dequantize, {integers, scale, b.scalar(DType::i8, -1)});
}

Value* dense(RandomBuilder& b, Value* x, int64_t outputs) {
  const int64_t inputs = x->shape().back().value();
  const double spread = 1.5 / std::sqrt(inputs);
  if (b.one_in(2))
    return b.add(Op::matmul, {x, layer_weights(b, {inputs, outputs}, spread, 1)}, MatMulAttrs{});
  Value* weight = layer_weights(b, {outputs, inputs}, spread, 0);
  return b.one_in(2) ? b.add(Op::matmul, {x, weight}, MatMulAttrs{.transpose_b = true})
                     : b.add(Op::matmul, {x, b.transpose(weight, {1, 0})}, MatMulAttrs{});
}

Value* maybe_scaled(RandomBuilder& b, Value* x) {
  if (!b.one_in(4)) return x;
  return b.one_in(2) ? b.map(Op::div, {x, b.number(1.7)})
                     : b.commuted(Op::mul, x, b.number(b.pick({0.6, 1.3, -0.8})));
}

Value* softmax_in_any_spelling(RandomBuilder& b, Value* x, int64_t axis) {
  if (!b.one_in(4)) return b.add(Op::softmax, {x}, SoftmaxAttrs{.axis = axis});
  Value* powers = b.map(Op::exp, {b.map(Op::sub, {x, b.reduce(x, ReduceKind::max, {axis})})});
  return b.map(Op::div, {powers, b.reduce(powers, b.one_in(6) ? ReduceKind::mean : ReduceKind::sum, {axis})});
}

Value* masked(RandomBuilder& b, Value* scores) {
  const Shape shape = scores->shape();
  switch (b.between(0, 5)) {
    case 0: return b.commuted(Op::add, scores, along(b, scores, {1, 2, 3}, 2, 0));
    case 1: return b.map(Op::sub, {scores, along(b, scores, {0, 3}, 2, 0)});
    case 2: {
      Value* keep = b.map(Op::less, {along(b, scores, {2, 3}, 1, 0), b.number(0.4)});
      return b.map(Op::select, {keep, scores, b.number(b.pick({-3.4028234e38, -3.4028234e38, -2.0}))});
    }
    case 3: {
      // An input has sizes of its own, which only broadcasting ties to those of the scores.
      const Dim batch = shape[0].is_constant() ? shape[0] : Dim(1);
      const auto symbol = shape[3].as_symbol();
      const Dim keys = shape[3].is_constant()          ? shape[3]
                       : symbol && symbol->id % 2 == 1 ? b.length()
                                                       : Dim(1);
      Value* mask = b.graph().add_input({DType::f32, {batch, 1, 1, keys}});
      return b.commuted(Op::add, scores, b.one_in(2) ? b.broadcast(mask, shape) : mask);
    }
    case 4: {
      // One mask for each of two windows of each picture, if the heads can play the windows.
      if (shape[1] != 2) return scores;
      Value* windows = b.reshape(scores, {1, shape[0], 2, shape[2], shape[3]});
      return b.reshape(b.map(Op::add, {windows, along(b, windows, {2, 3, 4}, 2, 0)}), shape);
    }
    default: return maybe_scaled(b, scores);
  }
}

}  // namespace

Value* random_affine(RandomBuilder& b, Value* x, int64_t channel_axis) {
  for (int64_t steps = b.between(0, 3); steps > 0; --steps) {
    const Ints axes = b.one_in(4)   ? Ints{}
                      : b.one_in(6) ? Ints{b.between(0, x->rank() - 1)}
                                    : Ints{channel_axis};
    const Op op = b.pick({Op::add, Op::sub, Op::mul, Op::div});
    Value* constant = along(b, x, axes, 0.5, op == Op::mul || op == Op::div ? 1 : 0);
    x = op == Op::div ? b.map(op, {x, constant}) : b.commuted(op, x, constant);
  }
  return x;
}

Value* random_activation(RandomBuilder& b, Value* x) {
  switch (b.between(0, 7)) {
    case 0:
    case 1: {
      Value* gate = gelu_gate(b, x);
      gate = b.commuted(Op::add, gate, b.nearly(1));
      return product_in_any_order(b, {x, gate, b.nearly(0.5)});
    }
    case 2: return b.commuted(Op::mul, x, b.map(Op::sigmoid, {b.one_in(6) ? b.map(Op::neg, {x}) : x}));
    case 3: {
      Value* gate = b.map(Op::clamp, {b.map(Op::add, {x, b.nearly(3)})}, ClampAttrs{0, 6});
      return b.map(Op::div, {b.commuted(Op::mul, x, gate), b.number(6)});
    }
    case 4: {
      Value* positive = b.commuted(Op::max, x, b.number(0));
      return b.commuted(Op::min, positive, b.number(b.pick({0.7, 6.0, -1.0})));
    }
    case 5: return b.map(b.pick({Op::silu, Op::hard_swish, Op::tanh, Op::sigmoid}), {x});
    case 6: return b.map(Op::gelu, {x}, GeluAttrs{b.one_in(2)});
    default: return b.map(Op::clamp, {x}, ClampAttrs{.low = 0});
  }
}

Value* random_conv(RandomBuilder& b, Value* x) {
  if (x->rank() < 3 || x->rank() > 4 || !x->shape()[1].is_constant()) return x;
  x = maybe_padded(b, x, 0);
  const int64_t channels = x->shape()[1].value();
  ConvAttrs attrs{.groups = b.one_in(3) ? channels : channels % 2 == 0 && b.one_in(4) ? 2 : 1};
  const int64_t outputs = b.one_in(2) ? channels : attrs.groups * b.between(1, attrs.groups == 1 ? 18 : 2);
  Ints shape = {outputs, channels / attrs.groups};
  const bool pointwise = b.one_in(3);
  int64_t fan_in = shape[1];
  for (int64_t axis = 2; axis < x->rank(); ++axis) {
    shape.push_back(pointwise ? 1 : b.between(1, 3));
    fan_in *= shape.back();
    attrs.strides.push_back(b.one_in(5) ? 2 : 1);
    attrs.dilations.push_back(b.one_in(6) ? 2 : 1);
    const auto [before, after] =
        padding_for(b, x->shape()[axis], (shape.back() - 1) * attrs.dilations.back() + 1);
    attrs.before.push_back(before);
    attrs.after.push_back(after);
  }
  std::vector<Value*> operands = {x, layer_weights(b, shape, 1.5 / std::sqrt(fan_in), 0)};
  if (b.one_in(2)) operands.push_back(b.weights({outputs}));
  Value* y = random_affine(b, b.add(Op::conv, operands, attrs), 1);
  if (y->shape() == x->shape() && b.one_in(2)) y = b.commuted(Op::add, y, x);
  return b.one_in(2) ? random_activation(b, y) : y;
}

Value* random_pool(RandomBuilder& b, Value* x) {
  if (x->rank() < 3 || x->rank() > 4) return x;
  PoolAttrs attrs{.kind = b.pick({PoolKind::max, PoolKind::average})};
  attrs.ceil_mode = b.one_in(4);
  attrs.count_padding = b.one_in(2);
  x = maybe_padded(b, b.one_in(3) ? b.map(Op::clamp, {x}, ClampAttrs{.low = 0}) : x, 0);
  for (int64_t axis = 2; axis < x->rank(); ++axis) {
    attrs.window.push_back(b.between(2, 3));
    attrs.strides.push_back(b.between(1, 2));
    attrs.dilations.push_back(1);
    const auto [before, after] = padding_for(b, x->shape()[axis], attrs.window.back());
    attrs.before.push_back(before);
    attrs.after.push_back(after);
  }
  return b.add(Op::pool, {x}, attrs);
}

Value* random_linear(RandomBuilder& b, Value* x) {
  Shape shape = x->shape();
  if (!shape.back().is_constant()) return x;
  const int64_t outputs = b.one_in(2) ? shape.back().value() : b.between(1, 20);
  const Dim rows = element_count(std::span(shape).first(shape.size() - 1));
  Value* y = dense(b, b.one_in(3) ? b.reshape(x, {rows, shape.back()}) : x, outputs);
  y = random_affine(b, y, y->rank() - 1);
  if (b.one_in(3)) y = random_activation(b, y);
  shape.back() = outputs;
  y = b.reshape(y, shape);
  return shape == x->shape() && b.one_in(2) ? b.commuted(Op::add, y, x) : y;
}

Value* random_norm(RandomBuilder& b, Value* x) {
  const int64_t last = x->rank() - 1;
  const Ints axes = b.pick<Ints>({{last}, {last}, {1}, {last - 1, last}});
  const bool rms = b.one_in(3);
  // Large enough that a row of nearly equal numbers does not magnify their rounding.
  constexpr float kEpsilon = 0.125;
  if (b.one_in(4))
    return random_affine(b, b.add(Op::normalize, {x}, NormalizeAttrs{axes, kEpsilon, rms}), last);

  Value* d = rms ? x : b.map(Op::sub, {x, b.reduce(x, ReduceKind::mean, b.one_in(10) ? Ints{0} : axes)});
  Value* square = b.one_in(2) ? b.map(Op::pow, {d, b.number(2)}) : b.map(Op::mul, {d, d});
  Value* variance = b.reduce(square, b.one_in(10) ? ReduceKind::sum : ReduceKind::mean, axes);
  variance = b.commuted(Op::add, variance, b.number(kEpsilon));
  Value* y = nullptr;
  switch (b.between(0, 2)) {
    case 0: y = b.map(Op::div, {d, b.map(Op::sqrt, {variance})}); break;
    case 1: y = b.commuted(Op::mul, d, b.map(Op::pow, {variance, b.number(-0.5)})); break;
    default: y = b.commuted(Op::mul, d, b.map(Op::div, {b.number(1), b.map(Op::sqrt, {variance})}));
  }
  if (b.one_in(2)) y = b.commuted(Op::mul, y, along(b, y, axes, 0.5, 1));
  return random_affine(b, y, axes.back());
}

Value* random_attention(RandomBuilder& b, Value* x) {
  if (x->rank() != 3 || !x->shape()[2].is_constant()) return x;
  const Dim batch = x->shape()[0];
  const Dim length = x->shape()[1];
  const int64_t repeats = b.one_in(3) ? 2 : 1;
  const int64_t heads = repeats * b.between(1, 4 - repeats);
  const int64_t depth = b.between(2, 9);
  const auto project = [&](int64_t count) {
    Value* y = maybe_scaled(b, dense(b, x, count * depth));
    return maybe_scaled(b, b.transpose(b.reshape(y, {batch, length, count, depth}), {0, 2, 1, 3}));
  };
  Value* q = project(heads);
  const int64_t key_heads = repeats == 1 && b.one_in(4) ? 1 : heads;
  const auto project_shared = [&] {
    const int64_t groups = key_heads / repeats;
    if (repeats == 1) return project(groups);
    Value* y = b.reshape(project(groups), {batch, groups, 1, length, depth});
    return b.reshape(b.broadcast(y, {batch, groups, repeats, length, depth}), {batch, heads, length, depth});
  };
  Value* k = project_shared();
  Value* v = project_shared();
  if (b.one_in(2)) {
    k = b.transpose(k, {0, 1, 3, 2});
  } else {
    k = b.transpose(b.reshape(k, {batch * key_heads, length, depth}), {0, 2, 1});
    k = b.reshape(k, {batch, key_heads, depth, length});
  }

  Value* scores = maybe_scaled(b, b.add(Op::matmul, {q, maybe_scaled(b, k)}, MatMulAttrs{}));
  for (int64_t masks = b.between(0, 2); masks > 0; --masks) scores = masked(b, scores);
  Value* weights = softmax_in_any_spelling(b, scores, b.one_in(10) ? 2 : 3);
  if (b.one_in(3)) weights = b.map(Op::select, {b.map(Op::is_nan, {weights}), b.number(0), weights});
  Value* y = b.transpose(b.add(Op::matmul, {weights, v}, MatMulAttrs{}), {0, 2, 1, 3});
  return b.reshape(y, {batch, length, heads * depth});
}

Value* random_round_trip(RandomBuilder& b, Value* x) {
  // A change in the last bit of `x` may flip an integer. So a step is far below the tolerance of agree(), and
  // the integers are never an output.
  constexpr double kStep = 4e-6;
  Value* scale = b.one_in(3) ? along(b, x, {b.between(0, x->rank() - 1)}, kStep / 4, kStep) : b.number(kStep);
  Value* zero_point = b.scalar(DType::i16, b.one_in(6) ? -5000 : 0);
  Value* integers = b.Builder::add(Op::quantize, {x, scale, zero_point});
  return b.add(Op::dequantize, {integers, scale, zero_point});
}

Value* random_dynamic_linear(RandomBuilder& b, Value* x) {
  // Steps of 8 bits are coarse, so it takes only an input, whose bits no rewrite changes.
  if (x->producer() != nullptr || !x->shape().back().is_constant()) return x;
  Value* scale = b.add(Op::dynamic_scale, {x});
  Value* zero_point = b.add(Op::dynamic_zero_point, {x});
  Value* integers = b.add(Op::quantize, {x, scale, zero_point});
  if (b.one_in(3)) return random_linear(b, b.add(Op::dequantize, {integers, scale, zero_point}));
  Value* weight = random_integers(b, DType::i8, {x->shape().back().value(), b.between(1, 9)});
  Value* sums =
      b.add(Op::integer_matmul, {integers, weight, zero_point, b.scalar(DType::i8, 1)}, MatMulAttrs{});
  Value* scales = b.map(Op::mul, {scale, b.number(0.05)});
  return random_affine(b, b.commuted(Op::mul, b.cast(sums, DType::f32), scales), x->rank() - 1);
}

}  // namespace sprat::testing
