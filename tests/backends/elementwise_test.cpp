#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "backends/graph_text.h"
#include "backends/suite.h"

namespace sprat::testing {
namespace {

using ir::Ints;
using Float = std::numeric_limits<float>;

struct Operation {
  std::string text;
  Match match = Match::bits;
  double tolerance = 0;
  bool may_use_plain_loops = false;
};

/// A few units in the last place.
constexpr double kRounded = 1e-6;
/// A GPU has no doubles for the logarithm, whose rounding the exponent multiplies.
constexpr double kPowerOnGpu = 2e-5;

std::vector<Operation> unary_operations() {
  return {
      {"abs"},
      {"neg"},
      {"floor"},
      {"ceil"},
      {"round"},
      {"sqrt"},
      {"is_nan"},
      {"cast to=bool"},
      {"cast to=int32"},
      {"cast to=int64"},
      // These may give either zero.
      {"sign", Match::each},
      {"clamp low=0", Match::each},
      {"clamp low=-1.5 high=6", Match::each},
      {"clamp low=2 high=1", Match::each},
      {"exp", Match::each, kRounded},
      {"log", Match::each, kRounded},
      {"sin", Match::each, kRounded},
      {"cos", Match::each, kRounded},
      {"tanh", Match::each, kRounded},
      {"erf", Match::each, kRounded},
      {"sigmoid", Match::each, kRounded},
      // In their tails the reference itself loses its relative precision.
      {"silu", Match::each_or_one, kRounded},
      {"gelu", Match::each_or_one, kRounded},
      {"gelu tanh_approximation=true", Match::each_or_one, kRounded},
      {"hard_swish", Match::each_or_one, kRounded},
  };
}

std::vector<Operation> binary_operations(bool on_gpu) {
  return {
      {"add"},
      {"sub"},
      {"mul"},
      {"div"},
      {"equal"},
      {"less"},
      {"less_equal"},
      {"min", Match::each},
      {"max", Match::each},
      {"pow", Match::each, on_gpu ? kPowerOnGpu : kRounded},
      {"floor_mod", Match::bits, 0, true},
      {"trunc_mod", Match::bits, 0, true},
  };
}

/// Where formulas change, overflow or round to even, with both signs.
std::vector<float> special_values() {
  std::vector<float> values = {NAN};
  for (const float value : {0.0F,         Float::denorm_min(),
                            1e-40F,       Float::min(),
                            1e-20F,       1e-7F,
                            1e-3F,        0.49999997F,
                            0.5F,         0.99999994F,
                            1.0F,         1.0000001F,
                            1.5F,         2.0F,
                            2.5F,         3.0F,
                            4.0F,         6.0F,
                            9.5F,         17.0F,
                            87.0F,        88.7F,
                            88.8F,        104.0F,
                            1000.0F,      8388607.5F,
                            8388609.0F,   2147483648.0F,
                            1e19F,        1e30F,
                            Float::max(), INFINITY}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

Case case_of(const Operation& operation, const std::vector<Ints>& shapes,
             std::vector<ir::Tensor> inputs = {}) {
  GraphText g;
  std::vector<std::string> operands;
  operands.reserve(shapes.size());
  for (const Ints& shape : shapes) operands.push_back(g.input(shape));
  return {.text = g.finish({g.node(operation.text, operands)}),
          .match = operation.match,
          .tolerance = operation.tolerance,
          .inputs = std::move(inputs),
          .may_use_plain_loops = operation.may_use_plain_loops};
}

TEST_P(EveryBackend, UnaryOfSpecialValues) {
  const std::vector<float> values = special_values();
  const Ints shape = {std::ssize(values)};
  for (const Operation& operation : unary_operations())
    check(case_of(operation, {shape}, {ir::Tensor::of(shape, values)}));
}

TEST_P(EveryBackend, UnaryOverItsWholeRange) {
  std::vector<float> values;
  for (int step = -1000; step <= 1000; ++step) {
    const float magnitude = std::exp2(static_cast<float>(step) * 0.1237F);
    values.insert(values.end(), {static_cast<float>(step) * 0.0113F, static_cast<float>(step) * 0.0871F,
                                 magnitude, -magnitude});
  }
  const Ints shape = {std::ssize(values)};
  for (const Operation& operation : unary_operations())
    check(case_of(operation, {shape}, {ir::Tensor::of(shape, values)}));
}

TEST_P(EveryBackend, BinaryOfEveryPairOfSpecialValues) {
  const std::vector<float> values = special_values();
  const Ints column = {std::ssize(values), 1};
  const Ints row = {1, std::ssize(values)};
  for (const Operation& operation : binary_operations(GetParam().is_gpu)) {
    check(case_of(operation, {column, row}, {ir::Tensor::of(column, values), ir::Tensor::of(row, values)}));
  }
}

TEST_P(EveryBackend, BinaryWithAConstant) {
  const std::vector<float> values = special_values();
  const Ints shape = {std::ssize(values)};
  for (const Operation& operation : binary_operations(GetParam().is_gpu)) {
    for (const char* number : {"0", "1", "2", "3", "-1", "0.5", "-inf"}) {
      GraphText g;
      const std::string x = g.input(shape);
      const std::string c = g.scalar(number);
      // A pass may drop an added 0, or multiply where the graph divides.
      check({.text = g.finish({g.node(operation.text, {x, c}), g.node(operation.text, {c, x})}),
             .match = Match::each,
             .tolerance = std::max(kRounded, operation.tolerance),
             .inputs = {ir::Tensor::of(shape, values)},
             .may_use_plain_loops = operation.may_use_plain_loops});
    }
  }
}

TEST_P(EveryBackend, ElementwiseOfAnyLength) {
  for (const int64_t length :
       {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 1023, 1024, 1025, 2053, 100'003}) {
    check(case_of({"sigmoid", Match::each, kRounded}, {{length}}));
    check(case_of({"sub"}, {{length}, {length}}));
    check(case_of({"less"}, {{length}, {}}));
  }
  check(case_of({"div"}, {{}, {}}));
}

Ints with_ones(Ints shape, int bits) {
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = (bits >> axis & 1) != 0 ? 1 : shape[axis];
  return shape;
}

TEST_P(EveryBackend, ElementwiseOfEveryBroadcast) {
  for (const Ints& shape : {Ints{3, 5, 19}, Ints{37, 31, 3}}) {
    for (int left = 0; left < 8; ++left) {
      check(case_of({"div"}, {{}, with_ones(shape, left)}));
      for (int right = 0; right < 8; ++right)
        check(case_of({"sub"}, {with_ones(shape, left), with_ones(shape, right)}));
    }
  }
  for (int ones = 1; ones < 8; ++ones) {
    check(case_of({"sub"}, {{5, 11, 1031}, with_ones({5, 11, 1031}, ones)}));
    check(case_of({"sub"}, {{2, 0, 3}, with_ones({2, 0, 3}, ones)}));
    GraphText g;
    const Ints shape = {3, 5, 19};
    const std::string condition = g.input(with_ones(shape, ones), "bool");
    check({g.finish({g.node("select", {condition, g.input(with_ones(shape, 7 - ones)), g.scalar("-inf")})}),
           Match::bits});
  }
  check(case_of({"sub"}, {{2, 1, 3, 1, 2, 1, 3, 1, 2, 1, 2, 1}, {1, 2, 1, 3, 1, 2, 1, 2, 1, 1, 2, 3}}));
}

TEST_P(EveryBackend, ElementwiseOfIntegersAndBooleans) {
  for (const std::string_view dtype : {"int32", "int64", "int8", "uint8"}) {
    GraphText g;
    const std::string a = g.input({5, 67}, dtype);
    const std::string b = g.input({1, 67}, dtype);
    std::vector<std::string> outputs;
    for (const char* op : {"add", "sub", "mul", "min", "max", "equal", "less", "less_equal"}) {
      outputs.push_back(g.node(op, {a, b}));
    }
    const std::string less = outputs[6];
    const std::string flag = g.input({5, 1}, "bool");
    for (const char* op : {"logical_and", "logical_or", "logical_xor", "equal"})
      outputs.push_back(g.node(op, {less, flag}));
    outputs.push_back(g.node("select", {g.node("logical_not", {less}), a, b}));
    for (const char* op : {"abs", "neg", "sign"}) outputs.push_back(g.node(op, {a}));
    for (const char* op : {"div", "floor_mod", "trunc_mod", "pow"})
      outputs.push_back(g.node(op, {a, g.scalar("3", dtype)}));
    check({.text = g.finish(outputs), .match = Match::bits, .may_use_plain_loops = true});
  }
  check({.text = R"(graph (%a: int32[3], %b: int64[3]) {
           %wraps = mul(%a, %a)
           %too = add(%b, %b)
           %narrow = cast(%b) to=int32
           %rounded = cast(%b) to=float32
           return %wraps, %too, %narrow, %rounded
         })",
         .match = Match::bits,
         .inputs = {ir::Tensor::of<int32_t>({3}, {INT32_MIN, INT32_MAX, 65537}),
                    ir::Tensor::of<int64_t>({3}, {INT64_MIN, INT64_MAX, 16777217})}});
}

TEST_P(EveryBackend, CastBetweenAllTypes) {
  for (int from = 0; from <= static_cast<int>(DType::boolean); ++from) {
    GraphText g;
    const std::string x = g.input({37}, to_string(static_cast<DType>(from)));
    std::vector<std::string> outputs;
    for (int to = 0; to <= static_cast<int>(DType::boolean); ++to) {
      outputs.push_back(g.node(cat("cast to=", static_cast<DType>(to)), {x}));
    }
    check({.text = g.finish(outputs), .match = Match::bits, .may_use_plain_loops = true});
  }
}

TEST_P(EveryBackend, ChainsWithSeveralOutputsAndTypes) {
  check({.text = R"(graph (%x: float32[s0,s1], %row: float32[1,s2], %ids: int64[s3,1], %flag: bool[]) {
           %zero = constant int64[] {0}
           %kept = less(%zero, %ids)
           %weight = cast(%kept) to=float32
           %sum = add(%x, %row)
           %square = mul(%sum, %sum)
           %curve = tanh(%square)
           %small = less(%curve, %row)
           %either = logical_xor(%small, %flag)
           %picked = select(%either, %sum, %square)
           %masked = mul(%picked, %weight)
           %count = cast(%either) to=int64
           %total = add(%count, %ids)
           %y = sub(%masked, %sum)
           return %y, %square, %either, %total
         })",
         .runs = {{3, 19, 19, 3}, {1, 1, 1031, 5}, {211, 257, 1, 1}, {0, 4, 4, 1}, {3, 19, 19, 3}},
         .needs_fp32 = true});
}

TEST_P(EveryBackend, ChainsThatAreLongOrWide) {
  GraphText chain;
  const std::string x = chain.input({3, 701});
  std::string y = x;
  for (int i = 0; i < 70; ++i) y = chain.node(i % 3 == 0 ? "sub" : "add", {chain.node("tanh", {y}), x});
  check({.text = chain.finish({y}), .needs_fp32 = true});

  // Every term is alive until the last has been made.
  GraphText tree;
  std::vector<std::string> terms;
  terms.reserve(40);
  for (int i = 0; i < 40; ++i) terms.push_back(tree.node("abs", {tree.input(with_ones({3, 701}, i % 3))}));
  std::string sum = terms.back();
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) sum = tree.node("sub", {*term, sum});
  check({tree.finish({sum})});
}

TEST_P(EveryBackend, ChainsOfViews) {
  check({.text = R"(graph (%a: float32[s0,s1], %b: float32[s1,s0], %row: float32[1,s0]) {
           %turned = transpose(%a) perm=[1,0]
           %reversed = slice(%b) starts=[s1-1,s0-1] sizes=[s1,s0] steps=[-1,-1]
           %wide = broadcast(%row) shape=[s1,s0]
           %sum = add(%turned, %reversed)
           %y = mul(%sum, %wide)
           %only_turned = neg(%turned)
           %only_wide = abs(%wide)
           return %y, %only_turned, %only_wide
         })",
         .match = Match::bits,
         .runs = {{5, 19}, {1, 1}, {211, 173}, {2, 1031}}});
}

TEST_P(EveryBackend, AnIntegerDividedByZeroNamesItsNode) {
  EXPECT_THAT(run_error(R"(graph (%a: int32[2]) { %y = div(%a, %a) from Div "ratio" return %y })",
                        {ir::Tensor::of<int32_t>({2}, {1, 0})}),
              ::testing::AllOf(::testing::StartsWith("Div \"ratio\": "), ::testing::HasSubstr("zero")));
}

}  // namespace
}  // namespace sprat::testing
