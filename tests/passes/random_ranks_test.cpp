// Rank reduction on seeded random graphs, against the interpreter.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "harness/interpret.h"
#include "harness/random_builder.h"
#include "harness/random_graph.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/highest_rank.h"
#include "passes/permutation.h"
#include "passes/pipeline.h"
#include "passes/rank/reduce_rank.h"

namespace sprat::passes {
namespace {

using namespace ir;
using namespace sprat::testing;

/// Room for eight axes with more than one element.
constexpr int64_t kMaxRandomElements = 400;
constexpr int64_t kMaxRandomRank = 8;

/// Builds tiny tensors of many axes. The symbols s0 and s1 take any value from 0 to 3, and s2 is either s0
/// or 1.
class HighRankBuilder : public RandomBuilder {
 public:
  HighRankBuilder(Graph& graph, uint64_t seed) : RandomBuilder(graph, seed), is_symbolic_(one_in(3)) {
    sizes_ = {pick({0, 1, 2, 2, 3, 3}), pick({0, 1, 2, 2, 3, 3}), 1};
    if (one_in(2)) sizes_[2] = sizes_[0];
    graph.add_input({DType::f32, {symbol(0), symbol(1), symbol(2)}});
  }

  const Ints& sizes() const { return sizes_; }
  static Dim symbol(int32_t id) { return Dim(Symbol{id}); }

  Shape random_shape(int64_t rank) {
    Shape shape;
    while (std::ssize(shape) < rank) {
      shape.emplace_back(one_in(300) ? 0 : pick({1, 2, 2, 2, 3, 4}));
      if (is_symbolic_ && one_in(4)) shape.back() = symbol(pick({0, 1}));
      if (count_of(shape) > kMaxRandomElements) shape.back() = 1;
    }
    return shape;
  }

  Value* input(const Shape& shape, DType dtype = DType::f32) { return graph().add_input({dtype, shape}); }

  /// A shape that broadcasts to this one.
  Shape thinned(Shape shape) {
    for (Dim& size : shape) {
      if (one_in(3)) size = 1;
      if (size == symbol(0) && one_in(3)) size = symbol(2);
    }
    return shape;
  }

  int64_t axis_of(const Value* x) { return between(0, x->rank() - 1); }

  Ints some_axes(int64_t rank) {
    const bool alternates = one_in(3);
    Ints axes;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (alternates ? axis % 2 == 1 : one_in(2)) axes.push_back(axis);
    }
    return axes.empty() ? Ints{0} : axes;
  }

  Value* indices(const Shape& shape, int64_t size) {
    std::vector<int64_t> values(element_count(shape).value());
    for (int64_t& value : values) value = between(-size, size - 1);
    return constant(Tensor::of(to_ints(shape), values));
  }

  /// Mostly the same factors in other groups, but sometimes a shape that cuts across them.
  Value* random_reshape(Value* x) {
    Shape factors;
    for (Dim size : x->shape()) {
      for (const Dim& factor : {symbol(0), symbol(1), Dim(2), Dim(2), Dim(3), Dim(2)}) {
        if (size == 0 || floor_div(size, factor) * factor != size) continue;
        factors.push_back(factor);
        size = floor_div(size, factor);
      }
      if (size != 1) factors.push_back(size);
    }
    if (one_in(5)) factors = permute(factors, permutation(std::ssize(factors)));
    const int64_t merging = pick({2, 3, 20});
    Shape shape = {1};
    for (const Dim& factor : factors) {
      const bool merges = std::ssize(shape) == kMaxRandomRank || one_in(shape.back() == 1 ? 1 : merging);
      if (!merges) shape.emplace_back(1);
      shape.back() = shape.back() * factor;
    }
    while (std::ssize(shape) < kMaxRandomRank && one_in(3))
      shape.insert(shape.begin() + between(0, std::ssize(shape)), 1);
    return reshape(x, shape);
  }

  Value* random_slice(Value* x) {
    SliceAttrs attrs{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
    for (int64_t count = pick({1, 1, 1, 2, 6}); count > 0; --count) {
      const int64_t axis = axis_of(x);
      const Dim& size = x->shape()[axis];
      const int64_t step = pick({1, 1, 1, 2, -1, -2});
      const Dim skipped = min(size, between(0, 1));
      Dim length = ceil_div(size - skipped, std::abs(step));
      if (one_in(3)) length = min(length, 1);
      if (length == 0 && !one_in(10)) continue;
      attrs.starts[axis] = step > 0 ? skipped : size - 1 - skipped;
      attrs.sizes[axis] = length;
      attrs.steps[axis] = step;
    }
    return add(Op::slice, {x}, attrs);
  }

  Value* random_gather(Value* x) {
    const int64_t axis = axis_of(x);
    const Dim& size = x->shape()[axis];
    if (!size.is_constant() || size == 0 || x->rank() == 1 || x->rank() == kMaxRandomRank) return x;
    const Shape shape = pick({Shape{}, Shape{}, Shape{2}, Shape{3}, Shape{2, 1}});
    return add(Op::gather, {x, indices(shape, size.value())}, AxisAttrs{axis});
  }

  Value* random_broadcast(Value* x) {
    Shape shape = x->shape();
    for (Dim& size : shape) {
      if (size == 1 && count_of(shape) * 3 <= kMaxRandomElements && !one_in(3)) size = random_shape(1)[0];
    }
    return broadcast(x, shape);
  }

  /// By tensor, or along a random axis.
  Value* converted(Op op, Value* x) {
    Ints shape;
    const int64_t axis = axis_of(x);
    if (x->shape()[axis].is_constant() && one_in(2)) {
      shape.assign(x->rank(), 1);
      shape[axis] = x->shape()[axis].value();
    }
    Value* scale = weights(shape, 0.005, 0.015);
    return add(op, {x, scale, constant(random_tensor(DType::i8, shape, between(0, 9)))});
  }
  Value* requantized(Value* x) { return converted(Op::dequantize, converted(Op::quantize, x)); }

  Value* random_layout(Value* x) {
    switch (between(0, 11)) {
      case 0:
      case 1: return random_slice(x);
      case 2: return random_gather(x);
      case 3: return random_broadcast(x);
      case 4:
      case 5:
      case 6:
      case 7: return random_reshape(x);
      default: return transpose(x, permutation(x->rank()));
    }
  }

 private:
  /// With each symbol at its largest.
  static int64_t count_of(const Shape& shape) {
    Bindings largest;
    for (int32_t id = 0; id < 3; ++id) largest.set(Symbol{id}, 3);
    return element_count(shape).evaluate(largest);
  }

  bool is_symbolic_;
  Ints sizes_;
};

void add_layout_chain(HighRankBuilder& b) {
  const bool is_quantized = b.one_in(3);
  std::vector<Value*> values = {b.input(b.random_shape(b.between(3, 7)))};
  for (int64_t count = b.between(2, 10); count > 0; --count) {
    Value* x = b.random_layout(b.one_in(5) ? values[b.between(0, std::ssize(values) - 1)] : values.back());
    values.push_back(is_quantized && !b.one_in(3) ? b.requantized(x) : x);
  }
  // Unpacking, as of queries, keys and values.
  Value* packed = values.back();
  const int64_t axis = b.axis_of(packed);
  if (const Dim& size = packed->shape()[axis];
      provably_at_most(size, 4) && size.is_constant() && b.one_in(4)) {
    for (int64_t index = 0; index < size.value(); ++index) values.push_back(b.slice(packed, axis, index, 1));
  }
  for (Value* value : values) {
    if (value->uses().empty()) b.graph().add_output(value);
  }
}

/// A batch shape and two more axes.
Shape with_matrix(Shape shape, const Dim& rows, const Dim& columns) {
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

Value* random_product(HighRankBuilder& b) {
  const Shape batch = b.random_shape(b.between(2, 5));
  const Shape sizes = b.random_shape(3);
  const Shape left = with_matrix(b.thinned(batch), sizes[0], sizes[1]);
  const bool turned = b.one_in(2);
  const Shape right =
      with_matrix(b.one_in(5) ? Shape() : b.thinned(batch), sizes[turned ? 2 : 1], sizes[turned ? 1 : 2]);
  if (b.one_in(3)) {
    std::vector<Value*> operands = {b.input(left, DType::u8), b.input(right, DType::i8)};
    for (const size_t index : {0, 1}) {
      const Value* x = operands[index];
      operands.push_back(b.input(b.one_in(2) ? Shape() : b.thinned(x->shape()), x->dtype()));
    }
    return b.add(Op::integer_matmul, operands, MatMulAttrs{turned});
  }
  if (b.one_in(2)) return b.add(Op::matmul, {b.input(left), b.input(right)}, MatMulAttrs{turned});
  std::vector<Value*> operands = {b.input(left), b.input(with_matrix(b.thinned(batch), sizes[2], sizes[1])),
                                  b.input(with_matrix(b.thinned(batch), sizes[2], 2))};
  if (b.one_in(2)) operands.push_back(b.input(b.thinned(with_matrix(batch, sizes[0], sizes[2]))));
  return b.add(Op::attention, operands, AttentionAttrs{.scale = 0.5});
}

Value* random_indexing(HighRankBuilder& b, Value* x) {
  if (!is_static(x->shape()) || element_count(x->shape()) == 0) return x;
  const Shape& shape = x->shape();
  const int64_t axis = b.axis_of(x);
  const ScatterAttrs adding{.axis = axis, .mode = ScatterMode::add};
  switch (b.between(0, 3)) {
    case 0:
      return b.add(Op::gather_elements, {x, b.indices(b.thinned(shape), shape[axis].value())},
                   AxisAttrs{axis});
    case 1:
      return b.add(Op::scatter_elements, {x, b.indices(shape, shape[axis].value()), b.input(shape)}, adding);
    case 2: {
      if (x->rank() == kMaxRandomRank) return x;
      const Shape tuples = with_matrix({shape.begin(), shape.begin() + axis}, 2, 1);
      return b.add(Op::gather_nd, {x, b.indices(tuples, shape[axis].value())}, AxisAttrs{axis});
    }
    default: {
      Shape updates = shape;
      updates[0] = 2;
      return b.add(Op::scatter_nd, {x, b.indices({2, 1}, shape[0].value()), b.input(updates)},
                   ScatterAttrs{.mode = ScatterMode::add});
    }
  }
}

Value* random_pad(HighRankBuilder& b, Value* x) {
  PadAttrs attrs{Shape(x->rank(), 0), Shape(x->rank(), 0),
                 b.pick({PadMode::constant, PadMode::edge, PadMode::wrap})};
  for (const int64_t axis : b.some_axes(x->rank())) {
    if (attrs.mode != PadMode::constant && !provably_at_most(1, x->shape()[axis])) continue;
    (b.one_in(2) ? attrs.before : attrs.after)[axis] = 1;
  }
  return b.add(Op::pad, {x, b.number(7)}, attrs);
}

Value* random_arithmetic(HighRankBuilder& b, Value* x) {
  const auto operand = [&] { return b.input(b.one_in(8) ? Shape() : b.thinned(x->shape())); };
  const int64_t axis = b.axis_of(x);
  switch (b.between(0, 12)) {
    case 0: return b.add(Op::sub, {x, operand()});
    case 1:
      return b.add(Op::select,
                   {b.add(Op::less, {operand(), operand()}), b.input(b.thinned(x->shape())), operand()});
    case 2: return b.reduce(x, b.pick({ReduceKind::sum, ReduceKind::mean, ReduceKind::max}), {axis});
    case 3: {
      const ReduceKind kind = b.pick({ReduceKind::sum, ReduceKind::mean, ReduceKind::max});
      return b.reduce(x, kind, b.some_axes(x->rank()));
    }
    case 4: return b.add(Op::softmax, {x}, SoftmaxAttrs{axis});
    case 5: return b.add(Op::cumsum, {x}, CumsumAttrs{.axis = axis, .reverse = true});
    case 6: {
      std::vector<Value*> operands = {x};
      while (operands.size() < 3 && b.one_in(2)) operands.push_back(b.input(b.thinned(x->shape())));
      return b.add(Op::normalize, operands, NormalizeAttrs{.axes = b.some_axes(x->rank()), .epsilon = 0.1F});
    }
    case 7: {
      Shape shape = x->shape();
      shape[axis] = b.between(1, 2);
      return b.add(Op::concat, {x, b.input(shape)}, AxisAttrs{axis});
    }
    case 8: return random_pad(b, x);
    case 9: return random_indexing(b, x);
    case 10: {
      // Integers, whose mean truncates and so cannot be taken in steps.
      Value* whole = b.add(Op::add, {b.input(x->shape(), DType::i32), b.scalar(DType::i32, 3)});
      if (!provably_at_most(1, element_count(x->shape()))) return x;
      Value* result = b.one_in(2) ? b.reduce(whole, ReduceKind::mean, b.some_axes(x->rank()))
                                  : b.add(Op::arg_reduce, {whole}, ArgReduceAttrs{axis});
      return b.cast(result, DType::f32);
    }
    case 11: return b.add(Op::mul, {x, b.add(Op::dynamic_scale, {b.input(x->shape())})});
    default: return b.random_layout(x);
  }
}

void add_arithmetic(HighRankBuilder& b) {
  if (b.one_in(4)) {
    b.graph().add_output(random_product(b));
    return;
  }
  Value* x = b.input(b.random_shape(b.between(4, 7)));
  // Rounding would flip a quantised result, so only the operand is quantised.
  if (b.one_in(3)) x = b.requantized(x);
  for (int64_t count = b.between(1, 3); count > 0 && x->rank() > 0; --count) x = random_arithmetic(b, x);
  b.graph().add_output(x);
}

/// Only a reshape may touch a tensor above the limit, and only at the graph's edge.
bool is_within_rank(const Graph& graph, int64_t limit) {
  return std::ranges::all_of(graph.nodes(), [&](const Node* node) {
    const auto is_legal = [&](const Value* value) { return value->rank() <= limit; };
    if (node->op() != Op::reshape)
      return std::ranges::all_of(node->inputs(), is_legal) && is_legal(node->output());
    return (is_legal(node->input(0)) || std::ranges::count(graph.inputs(), node->input(0)) > 0) &&
           (is_legal(node->output()) || std::ranges::count(graph.outputs(), node->output()) > 0);
  });
}

int64_t most_scaled_axes(const Graph& graph) {
  int64_t most = 0;
  for (const Node* node : graph.nodes()) {
    if (node->op() != Op::quantize && node->op() != Op::dequantize) continue;
    most = std::max(most, node->input(1)->rank() - std::ranges::count(node->input(1)->shape(), 1));
  }
  return most;
}

using Comparison = ::testing::AssertionResult (*)(const std::vector<Tensor>&, const std::vector<Tensor>&);

void check_reduction(uint64_t count, void (*build)(HighRankBuilder&), Comparison same) {
  uint64_t too_high = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    Graph original;
    HighRankBuilder builder(original, seed);
    build(builder);
    const int64_t limit = builder.pick({1, 2, 3, 3, 4, 4, 4, 4, 5, 5});
    too_high += highest_rank(original) > limit ? 1 : 0;
    const std::vector<Tensor> inputs = random_inputs(original, builder.sizes(), seed);

    // The other passes leave it less to do, so it mostly runs alone.
    Graph graph = original.clone();
    const auto story = [&] {
      const PrintOptions brief{.canonical = true, .max_elements = 8};
      return cat("seed ", seed, ", limit ", limit, ", sizes ", join(builder.sizes()), '\n',
                 print(original, brief), print(graph, brief));
    };
    if (seed % 4 == 0) {
      ASSERT_NO_THROW(optimize(graph, {.max_rank = limit})) << story();
    } else {
      ASSERT_NO_THROW(reduce_rank(graph, limit)) << story();
    }
    ASSERT_NO_THROW(verify(graph)) << story();
    ASSERT_TRUE(is_within_rank(graph, std::max<int64_t>(limit, 3))) << story();
    ASSERT_LE(most_scaled_axes(graph), 1) << story();
    const std::vector<Tensor> expected = interpret(original, inputs);
    std::vector<Tensor> actual;
    ASSERT_NO_THROW(actual = interpret(graph, inputs)) << story();
    ASSERT_TRUE(same(actual, expected)) << story();
  }
  EXPECT_GE(too_high, count * 3 / 4);
}

TEST(RandomRanks, LayoutChainsKeepEveryBit) {
  check_reduction(random_graph_count(2000), add_layout_chain, identical);
}

TEST(RandomRanks, ArithmeticAgrees) { check_reduction(random_graph_count(1500), add_arithmetic, agree); }

}  // namespace
}  // namespace sprat::passes
