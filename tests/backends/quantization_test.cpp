#include <array>
#include <cmath>

#include "backends/graph_text.h"
#include "backends/suite.h"
#include "base/arithmetic.h"
#include "harness/literals.h"

namespace sprat::testing {
namespace {

using ir::Ints;

// Bytes of every value, where random ones are small.
ir::Tensor every_byte(std::string_view dtype, const Ints& shape) {
  const DType type = dtype_named(dtype).value();
  std::vector<std::byte> bytes(product(shape) * size_of(type));
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i * 37 + i / 256 + 128);
  return ir::Tensor::copy_of(type, shape, bytes);
}

TEST_P(EveryBackend, QuantizesAndDequantizesToTheBit) {
  const Ints shape = {3, 5, 71};
  const std::vector<float> edges = {NAN,   INFINITY, -INFINITY, 1e30F, -1e30F,
                                    0.25F, 0.75F,    -0.25F,    -0.0F, 63.75F};
  for (const char* dtype : {"int8", "uint8", "int16", "uint16", "int32"}) {
    for (const auto& [scales, zeros] : std::vector<std::pair<Ints, Ints>>{
             {{}, {}}, {{1, 5, 1}, {1, 5, 1}}, {{1, 1, 71}, {1, 1, 71}}, {{1, 1, 71}, {}}}) {
      GraphText g;
      const std::string x = g.input(shape);
      const std::string scale = g.input(scales);
      const std::string zero = g.input(zeros, dtype);
      const std::string integers = g.input(shape, dtype);
      check({.text = g.finish(
                 {g.node("quantize", {x, scale, zero}), g.node("dequantize", {integers, scale, zero})}),
             .match = Match::bits,
             .inputs = {sprinkled(shape, 3, edges), repeating(scales, {0.5F, 0.003F, 1e-5F, -0.01F}),
                        every_byte(dtype, zeros), every_byte(dtype, shape)},
             .may_use_plain_loops = std::string_view(dtype) == "int32"});
    }
  }
}

TEST_P(EveryBackend, QuantizesHalvesToTheBit) {
  check({.text = R"(graph (%x: float16[999]) { %s = constant float16[] {0.0003}  %z = constant int16[] {7}
           %q = quantize(%x, %s, %z)  %y = dequantize(%q, %s, %z)  return %q, %y })",
         .match = Match::bits,
         .may_use_plain_loops = true});
}

TEST_P(EveryBackend, ChoosesDynamicParameters) {
  const std::string text = R"(graph (%x: float32[s0]) { %s = dynamic_scale(%x)  %z = dynamic_zero_point(%x)
    %q = quantize(%x, %s, %z)  return %q, %s, %z })";
  check({.text = text, .match = Match::bits, .runs = {{0}, {1}, {65}, {40'000}}});
  for (const ir::Tensor& x :
       {repeating({70}, {0}), repeating({70}, {-3, -1}), sprinkled({20'001}, 20'000, {2, -9}),
        sprinkled({9000}, 8999, {1, NAN}), sprinkled({9}, 4, {INFINITY})}) {
    check({.text = text, .match = Match::bits, .inputs = {x}, .runs = {{x.size()}}});
  }
}

TEST_P(EveryBackend, MultipliesIntegers) {
  struct Shapes {
    Ints a, b, a_zero, b_zero;
    bool transpose_b = false;
  };
  const std::vector<Shapes> cases = {{{1, 1}, {1, 1}, {}, {}},
                                     {{2, 0}, {0, 3}, {}, {}},
                                     {{2, 35, 19}, {19, 7}, {2, 35, 1}, {1, 7}},
                                     {{131, 40}, {33, 40}, {131, 1}, {33, 1}, true},
                                     {{2, 1, 3, 9}, {1, 3, 9, 5}, {}, {1, 3, 1, 5}}};
  for (const Shapes& shapes : cases) {
    for (const auto& [left, right] : {std::pair{"uint8", "int8"}, {"int8", "uint8"}}) {
      GraphText g;
      const std::vector operands = {g.input(shapes.a, left), g.input(shapes.b, right),
                                    g.input(shapes.a_zero, left), g.input(shapes.b_zero, right)};
      check({.text = g.finish({g.node(
                 cat("integer_matmul transpose_b=", shapes.transpose_b ? "true" : "false"), operands)}),
             .inputs = {every_byte(left, shapes.a), every_byte(right, shapes.b),
                        every_byte(left, shapes.a_zero), every_byte(right, shapes.b_zero)}});
    }
  }
}

TEST_P(EveryBackend, ConvolvesIntegers) {
  struct Shapes {
    Ints x, weight, weight_zero;
    const char* attributes;
  };
  const std::vector<Shapes> cases = {
      {{1, 1, 1}, {1, 1, 1}, {}, "strides=[1] dilations=[1] before=[0] after=[0]"},
      {{2, 5, 19}, {7, 5, 3}, {7}, "strides=[2] dilations=[2] before=[3] after=[1]"},
      {{1, 3, 2100}, {17, 3, 3}, {17}, "strides=[1] dilations=[2] before=[2] after=[2]"},
      {{1, 400, 9}, {35, 400, 7}, {}, "strides=[1] dilations=[1] before=[3] after=[3]"},
      {{1, 8, 9, 7}, {12, 4, 3, 2}, {12}, "groups=2 strides=[1,2] dilations=[1,1] before=[1,0] after=[1,1]"},
      {{1, 9, 7, 12},
       {12, 1, 3, 3},
       {},
       "groups=12 strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] channels_last=true"}};
  for (const Shapes& shapes : cases) {
    for (const auto& [left, right] : {std::pair{"uint8", "int8"}, {"int8", "uint8"}}) {
      GraphText g;
      const std::vector operands = {g.input(shapes.x, left), g.input(shapes.weight, right), g.input({}, left),
                                    g.input(shapes.weight_zero, right)};
      check({.text = g.finish({g.node(cat("integer_conv ", shapes.attributes), operands)}),
             .inputs = {every_byte(left, shapes.x), every_byte(right, shapes.weight),
                        literal(cat(left, "[] {101}")), every_byte(right, shapes.weight_zero)}});
    }
  }
}

TEST_P(EveryBackend, ComputesBetweenDequantizesAndAQuantize) {
  // Each gives %r, of a size up to about 2, from the values below.
  constexpr std::array kOperators = {
      "%r = abs(%a)",
      "%r = neg(%a)",
      "%r = tanh(%a)",
      "%r = sigmoid(%a)",
      "%r = exp(%a)",
      "%r = gelu(%a)",
      "%r = silu(%a)",
      "%r = hard_swish(%a)",
      "%r = clamp(%a) low=0",
      "%r = clamp(%a) low=-0.25 high=0.5",
      "%r = add(%a, %b)",
      "%r = sub(%a, %b)",
      "%r = mul(%a, %b)",
      "%r = min(%a, %b)",
      "%c = constant float32[] {0} %r = max(%a, %c)",
      "%s = add(%a, %b) %r = clamp(%s) low=0",
      "%r = max(%a, %b)",
      "%s = add(%a, %b) %r = clamp(%s) low=-0.5 high=1",
      "%c = constant float32[] {-1.5} %r = mul(%a, %c)",
      "%r = concat(%a, %b) axis=3",
      "%r = reduce(%a) kind=mean axes=[3]",
      "%r = reduce(%a) kind=max axes=[1,2]",
      "%r = reduce(%a) kind=min axes=[1]",
      "%r = reduce(%a) axes=[3]",
      "%r = softmax(%a) axis=3",
      "%r = softmax(%a) axis=1",
      "%r = softmax(%a) axis=3 logarithm=true",
      "%r = normalize(%a) epsilon=1e-5 axes=[3]",
      "%r = normalize(%a) epsilon=1e-5 axes=[3] rms=true",
      "%r = matmul(%a, %b) transpose_b=true",
      "%zero = constant float32[] {0} %r = pad(%a, %zero) before=[0,1,0,2] after=[0,0,3,1]",
      "%r = slice(%a) starts=[0,1,0,1] sizes=[1,3,5,2] steps=[1,2,1,3]",
      "%r = pool(%a) window=[2,2] strides=[2,2] dilations=[1,1] before=[0,0] after=[0,0]",
      "%r = pool(%a) kind=average window=[3,3] strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1]",
      "%r = reshape(%a) shape=[6,40]",
      "%r = sqrt(%p)",
      "%r = log(%p)",
      "%r = div(%a, %p)",
      "%r = mul(%a, %by_column)",
      "%r = matmul(%a, %matrix)",
      "%r = matmul(%a, %matrix) transpose_b=true",
      "%rows = reshape(%a) shape=[8,30] %r = matmul(%matrix, %rows)"};
  // %p is positive. The constants have a scale for each column.
  constexpr std::string_view kMore =
      R"(%one = constant float32[] {0.5}  %size = abs(%x)  %positive = add(%size, %one)
    %zero8 = constant int8[] {0}  %scales = constant float32[1,8] {0.1, 0.2, 0.02, 0.15, 0.25, 0.12, 0.01, 0.18}
    %integers = constant int8[8,8] random(1)  %matrix = dequantize(%integers, %scales, %zero8)
    %row = constant int8[1,1,1,8] random(2)  %row_scales = reshape(%scales) shape=[1,1,1,8]
    %by_column = dequantize(%row, %row_scales, %zero8))";
  for (const auto& [dtype, steps, middle] :
       {std::tuple("uint8", 256, 128), {"int8", 256, 0}, {"uint16", 65536, 32768}}) {
    const auto rounded = [&](std::string_view from, std::string_view to, double range, int shift) {
      const std::string parameters = cat(", %", to, "_scale, %", to, "_zero) ");
      return cat(" %", to, "_scale = constant float32[] {", range / steps, "} %", to, "_zero = constant ",
                 dtype, "[] {", middle + shift, "} %", to, "_q = quantize(%", from, parameters, "%", to,
                 " = dequantize(%", to, "_q", parameters);
    };
    for (const char* operation : kOperators) {
      check({.text = cat("graph (%x: float32[1,6,5,8], %w: float32[1,6,5,8]) {", rounded("x", "a", 2.1, 3),
                         rounded("w", "b", 2.3, -5), kMore, rounded("positive", "p", 3.1, 0), operation,
                         rounded("r", "y", 3, -9), "return %y }"),
             .tolerance = steps == 256 ? 4e-2 : 1e-3,
             .may_use_plain_loops = true});
    }
  }
}

TEST_P(EveryBackend, IntegerSumsWrap) {
  check({.text = R"(graph (%a: uint8[1,40000], %z: uint8[]) {
           %y = integer_matmul(%a, %a, %z, %z) transpose_b=true  return %y })",
         .inputs = {literal("uint8[1,40000] {255}"), literal("uint8[] {0}")}});
}

}  // namespace
}  // namespace sprat::testing
