#include "passes/simplify_layout.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

TEST(SimplifyLayout, CancelsAChainThatEndsWhereItBegan) {
  EXPECT_TRUE(becomes(simplify_layout, R"(graph (%x: float32[s0,6,4]) {
    %a = transpose(%x) perm=[2,0,1]
    %b = reshape(%a) shape=[2,2,6*s0]
    %c = transpose(%b) perm=[2,0,1]
    %y = reshape(%c) shape=[s0,6,4]
    return %y
  })",
                      "graph (%x: float32[s0,6,4]) { return %x }", {3}));
}

TEST(SimplifyLayout, MovingUnitAxesIsAReshape) {
  const auto before = "graph (%x: float32[5,1,4]) { %y = transpose(%x) perm=[1,0,2]  return %y }";
  EXPECT_TRUE(becomes(simplify_layout, before,
                      with(before, "transpose(%x) perm=[1,0,2]", "reshape(%x) shape=[1,5,4]")));
  EXPECT_TRUE(stays(simplify_layout, with(before, "[5,1,4]", "[5,s0,4]")));
}

TEST(SimplifyLayout, FindsOneTransposeBetweenReshapes) {
  EXPECT_TRUE(becomes(simplify_layout, R"(graph (%k: float32[s0,s1,3,4]) {
    %heads = transpose(%k) perm=[0,2,1,3]
    %flat = reshape(%heads) shape=[3*s0,s1,4]
    %swapped = transpose(%flat) perm=[0,2,1]
    %y = reshape(%swapped) shape=[s0,3,4,s1]
    return %y
  })",
                      "graph (%k: float32[s0,s1,3,4]) { %y = transpose(%k) perm=[0,2,3,1]  return %y }",
                      {2, 5}));
}

TEST(SimplifyLayout, KeepsTransposesWhoseAxesDoNotNest) {
  EXPECT_TRUE(stays(simplify_layout, R"(graph (%x: float32[2,3]) {
    %a = transpose(%x) perm=[1,0]
    %b = reshape(%a) shape=[2,3]
    %y = transpose(%b) perm=[1,0]
    return %y
  })"));
}

TEST(SimplifyLayout, DoesNotRepeatATransposeThatOthersRead) {
  EXPECT_TRUE(stays(simplify_layout, R"(graph (%x: float32[1,2,3]) {
    %a = transpose(%x) perm=[0,2,1]
    %b = reshape(%a) shape=[3,1,2]
    return %a, %b
  })"));
}

TEST(SimplifyLayout, HandlesEmptyTensors) {
  EXPECT_TRUE(becomes(simplify_layout, R"(graph (%x: float32[2,0,3]) {
    %a = reshape(%x) shape=[0,7]
    %y = reshape(%a) shape=[5,0]
    return %y
  })",
                      "graph (%x: float32[2,0,3]) { %y = reshape(%x) shape=[5,0]  return %y }"));
}

TEST(SimplifyLayout, EvenlySpacedIndicesAreASlice) {
  const auto before = R"(graph (%x: float32[s0,2]) {
    %i = constant int64[3] {4, 2, 0}
    %y = gather(%x, %i)
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_layout, before, R"(graph (%x: float32[s0,2]) {
    %y = slice(%x) starts=[4,0] sizes=[3,2] steps=[-2,1]
    return %y
  })",
                      {6}));
  EXPECT_TRUE(becomes(simplify_layout, with(before, "int64[3] {4, 2, 0}", "int32[] {-1}"),
                      R"(graph (%x: float32[s0,2]) {
    %row = slice(%x) starts=[s0-1,0] sizes=[1,2] steps=[1,1]
    %y = reshape(%row) shape=[2]
    return %y
  })",
                      {6}));
  for (const auto* indices : {"0, 1, 3", "-1, 0, 1", "2, 2, 2"}) {
    EXPECT_TRUE(stays(simplify_layout, with(before, "4, 2, 0", indices)));
  }
  EXPECT_TRUE(stays(simplify_layout, with(before, "s0", "4")));
}

TEST(SimplifyLayout, AProductReadsItsSecondOperandTransposed) {
  const auto before = R"(graph (%a: float32[2,2,2], %b: float32[2,2,2]) {
    %t = transpose(%b) perm=[0,2,1]
    %y = matmul(%a, %t)
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_layout, before, R"(graph (%a: float32[2,2,2], %b: float32[2,2,2]) {
    %y = matmul(%a, %b) transpose_b=true
    return %y
  })"));
  EXPECT_TRUE(stays(simplify_layout, with(before, "[0,2,1]", "[1,2,0]")));
  EXPECT_TRUE(stays(simplify_layout, with(before, "(%a, %t)", "(%t, %a)")));
}

TEST(SimplifyLayout, ALinearLayerNeedsNoFlattening) {
  const auto before = R"(graph (%x: float32[2,3,4], %w: float32[4,5]) {
    %flat = reshape(%x) shape=[6,4]
    %m = matmul(%flat, %w)
    %bias = constant float32[1,5] random(1)
    %s = add(%m, %bias)
    %g = gelu(%s)
    %y = reshape(%g) shape=[2,3,5]
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_layout, before, R"(graph (%x: float32[2,3,4], %w: float32[4,5]) {
    %m = matmul(%x, %w)
    %bias = constant float32[1,1,5] random(1)
    %s = add(%m, %bias)
    %y = gelu(%s)
    return %y
  })"));
  EXPECT_TRUE(stays(simplify_layout, with(before, "[1,5]", "[6,1]")));
  EXPECT_TRUE(stays(simplify_layout, with(before, "[2,3,5]", "[2,5,3]")));
  EXPECT_TRUE(stays(simplify_layout, with(before, "return %y", "return %y, %m")));
}

TEST(SimplifyLayout, AnActivationMovesUpToItsConvolution) {
  const auto before = R"(graph (%x: float32[1,2,5], %w: float32[3,2,1]) {
    %c = conv(%x, %w) strides=[1] dilations=[1] before=[0] after=[0]
    %a = transpose(%c) perm=[0,2,1]  %y = silu(%a)
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_layout, before,
                      with(before, "transpose(%c) perm=[0,2,1]  %y = silu(%a)",
                           "silu(%c)  %y = transpose(%a) perm=[0,2,1]")));
  EXPECT_TRUE(stays(simplify_layout, with(before, "return %y", "return %y, %a")));
}

}  // namespace
}  // namespace sprat::passes
