#include "harness/random_graph.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "harness/random_builder.h"
#include "harness/tensors.h"

namespace sprat::testing {

using namespace ir;

namespace {

/// Keeps a graph to milliseconds on the plain loops. Symbols count as their largest value.
constexpr int64_t kMaxElements = 1500;
constexpr int64_t kMaxBatch = 3;
constexpr int64_t kMaxLength = 7;
/// More than any graph has.
constexpr int32_t kSymbols = 64;

Ints symbol_values(int64_t batch, int64_t length) {
  Ints values;
  for (int32_t id = 0; id < kSymbols; ++id) values.push_back(id % 2 == 0 ? batch : length);
  return values;
}

bool is_small(const Value* x) {
  Bindings largest;
  const Ints values = symbol_values(kMaxBatch, kMaxLength);
  for (int32_t id = 0; id < kSymbols; ++id) largest.set({id}, values[id]);
  return element_count(x->shape()).evaluate(largest) <= kMaxElements;
}

Value* new_input(RandomBuilder& b) {
  Shape shape = {b.one_in(3) ? b.batch_size() : Dim(b.between(1, 2))};
  const int64_t rank = b.pick({2, 3, 3, 3, 4, 4, 4});
  const int64_t symbolic_axis = b.one_in(3) ? rank - 2 : 0;
  for (int64_t axis = 1; axis < rank; ++axis) {
    shape.push_back(axis == symbolic_axis ? b.length() : Dim(b.pick({1, 2, 3, 4, 4, 5, 6, 8})));
  }
  return b.graph().add_input({DType::f32, shape});
}

/// Merges two axes, splits one, or adds or drops one of size 1.
Value* regroup(RandomBuilder& b, Value* x) {
  Shape shape = x->shape();
  const int64_t axis = b.between(1, x->rank() - 1);
  if (x->rank() > 2 && (x->rank() > 4 || b.one_in(2))) {
    shape[axis - 1] = shape[axis - 1] * shape[axis];
    shape.erase(shape.begin() + axis);
  } else {
    int64_t factor = b.pick({1, 2, 2, 3});
    if (!shape[axis].is_constant() || shape[axis].value() % factor != 0) factor = 1;
    shape[axis] = floor_div(shape[axis], factor);
    shape.insert(shape.begin() + axis + b.between(0, 1), factor);
  }
  return b.reshape(x, shape);
}

Value* rearrange(RandomBuilder& b, Value* x) {
  for (int64_t steps = b.between(1, 5); steps > 0 || x->rank() > 4; --steps) {
    x = steps > 0 && b.one_in(2) ? b.transpose(x, b.permutation(x->rank())) : regroup(b, x);
  }
  return x;
}

Value* along_an_axis(RandomBuilder& b, Value* x) {
  const int64_t axis = b.between(0, x->rank() - 1);
  const Dim size = x->shape()[axis];
  switch (b.between(0, 8)) {
    case 0: return b.add(Op::concat, {x, random_activation(b, x)}, AxisAttrs{axis});
    case 1: return b.slice(x, axis, size - 1, size, -1);
    case 2: return b.slice(x, axis, 0, ceil_div(size, 2), 2);
    case 3: {
      const Ints indices = size.is_constant() && size.value() > 2
                               ? b.pick<Ints>({{0, 2}, {2, 1, 0}, {0, 2, 1}, {-1, 0}})
                               : b.pick<Ints>({{0}, {-1}, {0, 0}});
      return b.add(Op::gather, {x, b.constant(Tensor::of({std::ssize(indices)}, indices))}, AxisAttrs{axis});
    }
    case 4: return b.add(Op::softmax, {x}, SoftmaxAttrs{axis, b.one_in(4)});
    case 5: return b.reduce(x, b.pick({ReduceKind::mean, ReduceKind::max, ReduceKind::min}), {axis});
    case 6: {
      Value* gate = b.map(Op::sigmoid, {b.reduce(x, ReduceKind::mean, {axis})});
      return b.commuted(Op::mul, x, b.one_in(2) ? b.broadcast(gate, x->shape()) : gate);
    }
    case 7: return b.add(Op::cumsum, {b.map(Op::mul, {x, b.number(0.25)})}, CumsumAttrs{axis, b.one_in(2)});
    default: {
      PadAttrs pad{Shape(x->rank(), 0), Shape(x->rank(), 0),
                   b.pick({PadMode::constant, PadMode::edge, PadMode::wrap})};
      pad.before[axis] = b.between(0, 1);
      pad.after[axis] = b.between(0, 1);
      return b.add(Op::pad, {x, b.number(0.25)}, pad);
    }
  }
}

Value* idle_or_nearly(RandomBuilder& b, Value* x) {
  switch (b.between(0, 5)) {
    case 0: return b.commuted(Op::mul, x, b.nearly(1));
    case 1: return b.commuted(Op::sub, x, b.number(0));
    case 2: return b.cast(b.cast(x, DType::f64), DType::f32);
    case 3: return b.map(Op::neg, {b.map(Op::neg, {x})});
    case 4: return b.map(Op::select, {b.scalar(DType::boolean, b.between(0, 1)), x, b.number(2)});
    default: return b.map(Op::add, {b.map(Op::tanh, {x}), b.map(Op::tanh, {x})});
  }
}

Value* with_computed_constant(RandomBuilder& b, Value* x) {
  const Dim& size = x->shape().back();
  Value* count = b.cast(b.add(Op::dims, {}, DimsAttrs{{}, {size}}), DType::f32);
  Value* ramp = b.map(Op::div, {b.cast(b.add(Op::iota, {}, ShapeAttrs{{size}}), DType::f32), count});
  return b.commuted(Op::add, x, b.one_in(2) ? b.add(Op::softmax, {ramp}, SoftmaxAttrs{}) : ramp);
}

Value* layer(RandomBuilder& b, Value* x);

/// As in a model that keeps its channels elsewhere than an operator wants them.
Value* between_transposes(RandomBuilder& b, Value* x) {
  Ints perm = b.permutation(x->rank());
  if (x->rank() == 4 && !b.one_in(3)) perm = b.pick<Ints>({{0, 2, 3, 1}, {0, 3, 1, 2}});
  Value* y = layer(b, b.transpose(x, perm));
  if (y->rank() != x->rank()) return y;
  Ints back(perm.size());
  for (int64_t axis = 0; axis < x->rank(); ++axis) back[perm[axis]] = axis;
  return b.transpose(y, back);
}

/// As in a model that was quantised statically.
Value* between_round_trips(RandomBuilder& b, Value* x) {
  x = random_round_trip(b, b.one_in(4) ? x : b.map(Op::mul, {x, b.number(0.125)}));
  Value* y = random_round_trip(b, b.one_in(2) ? rearrange(b, x) : layer(b, x));
  return y->shape() == x->shape() ? b.commuted(Op::add, y, x) : y;
}

Value* scaled_and_shifted(RandomBuilder& b, Value* x) {
  return random_affine(b, x, b.between(0, x->rank() - 1));
}

Value* layer(RandomBuilder& b, Value* x) {
  static constexpr std::array kLayers = {random_conv,
                                         random_conv,
                                         random_conv,
                                         random_pool,
                                         random_linear,
                                         random_linear,
                                         random_norm,
                                         random_attention,
                                         random_attention,
                                         random_activation,
                                         scaled_and_shifted,
                                         rearrange,
                                         rearrange,
                                         along_an_axis,
                                         along_an_axis,
                                         idle_or_nearly,
                                         with_computed_constant,
                                         between_round_trips,
                                         random_dynamic_linear,
                                         between_transposes,
                                         between_transposes};
  Value* y = x;
  while (y == x) y = kLayers[b.between(0, std::ssize(kLayers) - 1)](b, x);
  return y;
}

Tensor with_a_one(const Tensor& tensor) {
  std::vector<double> values = {1};
  for (int64_t index = 0; index < tensor.size(); ++index) values.push_back(tensor.number_at(index));
  return Tensor::of({std::ssize(values)}, values);
}

}  // namespace

Graph random_graph(uint64_t seed) {
  Graph graph;
  RandomBuilder b(graph, seed);
  std::vector<Value*> values = {new_input(b)};
  for (int64_t layers = b.between(2, 6); layers > 0; --layers) {
    Value* x = b.one_in(5) ? values[b.between(0, std::ssize(values) - 1)] : values.back();
    if (!is_small(x)) break;
    Value* y = layer(b, x);
    const auto twin = std::ranges::find(values, y->shape(), &Value::shape);
    if (twin != values.end() && b.one_in(3)) y = b.commuted(Op::add, y, *twin);
    values.push_back(y);
  }
  graph.add_output(values.back());
  for (Value* value : values) {
    if (value->uses().empty() && !b.one_in(4)) graph.add_output(value);
  }
  return graph;
}

uint64_t random_graph_count(uint64_t usual) {
  const char* text = std::getenv("SPRAT_RANDOM_GRAPHS");
  return text != nullptr ? std::stoull(text) : usual;
}

std::vector<Tensor> random_graph_inputs(const Graph& graph, uint64_t seed) {
  const auto batch = static_cast<int64_t>(1 + seed % kMaxBatch);
  const auto length = static_cast<int64_t>(1 + seed % kMaxLength);
  return random_inputs(graph, symbol_values(batch, length), seed);
}

::testing::AssertionResult agree(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  constexpr double kTolerance = 1e-4;
  if (!std::ranges::equal(actual, expected, {}, &Tensor::type, &Tensor::type)) return close(actual, expected);
  for (size_t index = 0; index < actual.size(); ++index) {
    if (!close(with_a_one(actual[index]), with_a_one(expected[index]), kTolerance)) {
      return close(actual[index], expected[index], kTolerance) << " (output " << index << ")";
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace sprat::testing
