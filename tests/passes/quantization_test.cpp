// The passes for quantised graphs, and what the others must leave alone in them.
#include <algorithm>

#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "passes/duplicate_dequantize.h"
#include "passes/examples.h"
#include "passes/fold_constants.h"
#include "passes/fold_scales.h"
#include "passes/merge_scales.h"
#include "passes/pipeline.h"
#include "passes/simplify_algebra.h"
#include "passes/simplify_layout.h"
#include "passes/simplify_quantization.h"
#include "passes/widen_halves.h"

namespace sprat::passes {
namespace {

using namespace ir;

/// A graph of %i and %f, with the scale %s, the zero point %z, and the scales %c along axis 1.
std::string quantized(std::string_view body) {
  std::string constants;
  for (const std::string_view definition : {"%s = constant float32[] {0.03}", "%z = constant int8[] {-3}",
                                            "%c = constant float32[1,3,1] {0.1, 0.2, 0.3}"}) {
    const std::string_view name = definition.substr(0, 2);
    const bool is_used = body.find(cat(name, ",")) != body.npos || body.find(cat(name, ")")) != body.npos;
    if (is_used) constants += cat(definition, "\n");
  }
  return cat("graph (%i: int8[2,3,4], %f: float32[2,3,4]) {\n", constants, body, "\nreturn %y }");
}

TEST(SimplifyQuantization, DequantizesBehindAMove) {
  struct Move {
    const char* node;
    const char* scales;
  };
  for (const auto& [node, scales] :
       {Move{"transpose(%x) perm=[1,2,0]", "[3,1,1] {0.1, 0.2, 0.3}"},
        Move{"reshape(%x) shape=[1,2,3,2,2]", "[1,1,3,1,1] {0.1, 0.2, 0.3}"},
        Move{"slice(%x) starts=[0,0,1] sizes=[2,3,2] steps=[1,1,2]", "[1,3,1] {0.1, 0.2, 0.3}"}}) {
    EXPECT_TRUE(becomes(simplify_quantization, quantized(cat("%x = dequantize(%i, %c, %z)  %y = ", node)),
                        quantized(cat("%m = ", with(node, "%x", "%i"), " %d = constant float32", scales,
                                      " %y = dequantize(%m, %d, %z)"))));
  }
  EXPECT_TRUE(becomes(simplify_quantization,
                      quantized("%x = dequantize(%i, %c, %z)"
                                "%y = slice(%x) starts=[0,2,0] sizes=[2,2,4] steps=[1,-2,1]"),
                      quantized("%m = slice(%i) starts=[0,2,0] sizes=[2,2,4] steps=[1,-2,1]"
                                "%d = slice(%c) starts=[0,2,0] sizes=[1,2,1] steps=[1,-2,1]"
                                "%y = dequantize(%m, %d, %z)")));
  const std::string lookup =
      quantized("%k = constant int64[1,2] {1, 0}  %x = dequantize(%i, %c, %z)  %y = gather(%x, %k) axis=0");
  EXPECT_TRUE(
      becomes(simplify_quantization, lookup,
              quantized("%k = constant int64[1,2] {1, 0}  %m = gather(%i, %k) axis=0"
                        "%d = constant float32[1,1,3,1] {0.1, 0.2, 0.3}  %y = dequantize(%m, %d, %z)")));
  EXPECT_TRUE(stays(simplify_quantization, with(lookup, "axis=0", "axis=1")));
  for (const char* shape : {"[6,4]", "[3,2,4]"}) {
    EXPECT_TRUE(stays(simplify_quantization,
                      quantized(cat("%x = dequantize(%i, %c, %z)  %y = reshape(%x) shape=", shape))));
  }
}

TEST(SimplifyQuantization, QuantizesInFrontOfAMove) {
  const std::string before = quantized(R"(%t = transpose(%f) perm=[2,0,1]  %r = reshape(%t) shape=[8,3,1]
                                          %relu = clamp(%r) low=0  %y = quantize(%relu, %c, %z))");
  EXPECT_TRUE(becomes(simplify_quantization, before,
                      quantized(R"(%relu = clamp(%f) low=0  %q = quantize(%relu, %c, %z)
                                   %t = transpose(%q) perm=[2,0,1]  %y = reshape(%t) shape=[8,3,1])")));
  EXPECT_TRUE(stays(simplify_quantization, with(before, "return %y", "return %y, %r")));
  EXPECT_TRUE(stays(simplify_quantization, with(before, "[8,3,1]", "[4,3,2]")));
}

TEST(SimplifyQuantization, CancelsARoundTripAcrossMoves) {
  EXPECT_TRUE(becomes(simplify_quantization,
                      quantized(R"(%x = dequantize(%i, %s, %z)  %t = transpose(%x) perm=[2,0,1]
                                   %r = reshape(%t) shape=[24]  %y = quantize(%r, %s, %z))"),
                      quantized("%t = transpose(%i) perm=[2,0,1]  %y = reshape(%t) shape=[24]")));
  for (const char* other :
       {"%o = constant int8[] {0}  %y = quantize(%x, %s, %o)",
        "%o = constant uint8[] {253}  %y = quantize(%x, %s, %o)", "%y = quantize(%x, %c, %z)"}) {
    EXPECT_TRUE(stays(simplify_quantization, quantized(cat("%x = dequantize(%i, %s, %z) ", other))));
  }
}

TEST(SimplifyQuantization, CancelsOnlyWhereEveryIntegerComesBack) {
  struct Trip {
    const char* integers;
    const char* scale;
    bool is_exact;
  };
  for (const Trip& trip : {Trip{"int8", "float16[] {0.0123}", true}, Trip{"int8", "float16[] {6e-8}", true},
                           Trip{"int16", "float32[] {-0.7}", true}, Trip{"int16", "float32[] {1e-42}", true},
                           Trip{"int8", "bfloat16[] {0.7}", false}, Trip{"int16", "float16[] {0.01}", false},
                           Trip{"int8", "float16[] {600}", false}, Trip{"int32", "float32[] {1}", false},
                           Trip{"int8", "float32[] {0}", false}, Trip{"int8", "float32[] {nan}", false},
                           Trip{"int8", "float32[] {1e37}", false}}) {
    // The multiples of an odd number wrap around to every value of a narrow type.
    Graph graph =
        parse(cat(R"(graph () { %n = iota() shape=[65536]  %odd = constant int64[] {1001}
      %m = mul(%n, %odd)  %i = cast(%m) to=)",
                  trip.integers, " %s = constant ", trip.scale, " %z = constant ", trip.integers, R"([] {100}
      %x = dequantize(%i, %s, %z)  %y = quantize(%x, %s, %z)  return %y, %i })"));
    const std::vector<Tensor> results = testing::interpret(graph, {});
    EXPECT_EQ(results[0] == results[1], trip.is_exact) << trip.integers << " " << trip.scale;
    EXPECT_EQ(simplify_quantization(graph), trip.is_exact) << trip.integers << " " << trip.scale;
  }
}

TEST(DuplicateDequantize, GivesEachReaderItsOwn) {
  const std::string before = quantized(
      "%x = dequantize(%i, %s, %z)  %a = tanh(%x)  %b = mul(%x, %x)"
      "%y = add(%a, %b)");
  const std::string after =
      with(before, "%b = mul(%x, %x)", "%x2 = dequantize(%i, %s, %z)  %b = mul(%x2, %x2)");
  EXPECT_TRUE(becomes(duplicate_dequantize, before, after));
  EXPECT_TRUE(stays(duplicate_dequantize, after));
  EXPECT_TRUE(becomes(duplicate_dequantize, with(after, "return %y", "return %y, %x"),
                      with(with(after, "return %y", "return %y, %x"), "%a = tanh(%x)",
                           "%x1 = dequantize(%i, %s, %z)  %a = tanh(%x1)")));
  EXPECT_TRUE(stays(duplicate_dequantize, with(before, "constant float32[] {0.03}", "dynamic_scale(%f)")));
}

TEST(QuantizedGraphs, KeepTheirWeightsAsIntegers) {
  EXPECT_TRUE(stays(fold_constants, quantized("%w = constant int8[2] {1, 2}  %y = dequantize(%w, %s, %z)")));
  EXPECT_TRUE(becomes(fold_constants,
                      quantized("%w = constant float32[2] {0.3, 9}  %y = quantize(%w, %s, %z)"),
                      quantized("%y = constant int8[2] {7, 127}")));
  EXPECT_TRUE(stays(fold_scales, quantized(R"(%w = constant int8[4,4] random(1)  %d = dequantize(%w, %s, %z)
                                              %p = matmul(%f, %d)  %y = mul(%p, %s))")));
}

TEST(QuantizedGraphs, KeepTheBitsThatAreRounded) {
  EXPECT_TRUE(
      stays(merge_scales, quantized("%a = mul(%f, %s)  %b = div(%a, %c)  %y = quantize(%b, %s, %z)")));
  const std::string halves = R"(graph (%x: float16[4], %s: float16[], %z: int16[]) {
    %q = quantize(%x, %s, %z)  %y = dequantize(%q, %s, %z)  return %y })";
  EXPECT_TRUE(
      becomes(widen_halves, halves,
              with(halves, "%y = dequantize(%q, %s, %z)",
                   "%w = cast(%s) to=float32  %d = dequantize(%q, %w, %z)  %y = cast(%d) to=float16")));
}

TEST(QuantizedGraphs, KeepEachOperatorBetweenItsConversions) {
  // A convolution, a pool, a residual sum, a shuffle of channels, and a linear layer.
  const std::string text = R"(graph (%x: float32[s0,4,3,3]) {
    %s = constant float32[] {0.03125}  %z = constant int8[] {0}
    %q0 = quantize(%x, %s, %z)  %d0 = dequantize(%q0, %s, %z)
    %w = constant int8[4,4,1,1] random(1)  %ws = constant float32[4,1,1,1] {0.25, 0.125, 0.5, 0.125}
    %dw = dequantize(%w, %ws, %z)
    %conv = conv(%d0, %dw) strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0]
    %relu = clamp(%conv) low=0
    %cs = constant float32[1,4,1,1] {0.0625, 0.125, 0.0625, 0.25}
    %q1 = quantize(%relu, %cs, %z)  %d1 = dequantize(%q1, %cs, %z)
    %pool = pool(%d1) window=[3,3] strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1]
    %q2 = quantize(%pool, %s, %z)  %d2 = dequantize(%q2, %s, %z)
    %sum = add(%d2, %d0)
    %q3 = quantize(%sum, %s, %z)  %d3 = dequantize(%q3, %s, %z)
    %split = reshape(%d3) shape=[s0,2,2,9]  %shuffled = transpose(%split) perm=[0,2,1,3]
    %flat = reshape(%shuffled) shape=[s0,36]
    %q4 = quantize(%flat, %s, %z)  %d4 = dequantize(%q4, %s, %z)
    %v = constant int8[2,36] random(2)  %vs = constant float32[2,1] {0.0078125, 0.015625}
    %dv = dequantize(%v, %vs, %z)  %vt = transpose(%dv) perm=[1,0]
    %b = constant int8[2] random(3)  %db = dequantize(%b, %s, %z)  %row = reshape(%db) shape=[1,2]
    %product = matmul(%d4, %vt)  %biased = add(%product, %row)
    %q5 = quantize(%biased, %s, %z)  %y = dequantize(%q5, %s, %z)
    return %y, %d1
  })";
  for (const bool channels_last : {false, true}) {
    Graph graph = parse(text);
    const std::vector<Tensor> inputs = testing::random_inputs(graph, {2});
    const std::vector<Tensor> expected = testing::interpret(graph, inputs);
    optimize(graph, {.channels_last = channels_last});
    SCOPED_TRACE(print(graph, {.max_elements = 4}));
    EXPECT_EQ(testing::interpret(graph, inputs), expected);
    EXPECT_EQ(std::ranges::count(graph.nodes(), Op::quantize, &Node::op), 5);
    for (const Node* node : graph.nodes()) {
      if (node->op() == Op::reshape || node->op() == Op::transpose) {
        EXPECT_EQ(node->output()->dtype(), DType::i8);
      } else if (node->op() == Op::quantize || node->op() == Op::dequantize) {
        const Tensor* scales = node->input(1)->constant();
        ASSERT_NE(scales, nullptr);
        EXPECT_GE(std::ranges::count(scales->shape(), 1), std::ssize(scales->shape()) - 1);
        EXPECT_TRUE(node->op() == Op::quantize || node->output()->uses().size() == 1);
      }
    }
  }
}

TEST(Fences, StopTheRewritesOfElementwiseNodes) {
  EXPECT_TRUE(stays(fold_constants, quantized("%y = fence(%s)")));
  EXPECT_TRUE(stays(widen_halves, "graph (%x: float16[2]) { %y = fence(%x)  return %y }"));
  EXPECT_TRUE(stays(merge_scales, quantized("%a = mul(%f, %s)  %b = fence(%a)  %y = mul(%b, %s)")));
  EXPECT_TRUE(stays(simplify_algebra, quantized("%b = broadcast(%c) shape=[2,3,4]  %y = fence(%b)")));
  EXPECT_TRUE(
      stays(simplify_layout, quantized(R"(%r = reshape(%f) shape=[6,4]  %w = constant float32[4,4] random(1)
    %p = matmul(%r, %w)  %apart = fence(%p)  %y = reshape(%apart) shape=[2,3,4])")));
}

}  // namespace
}  // namespace sprat::passes
