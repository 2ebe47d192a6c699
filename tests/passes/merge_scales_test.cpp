#include "passes/merge_scales.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr auto kChain = R"(graph (%x: float32[3,2]) {
  %two = constant float32[] {2}
  %row = constant float32[1,2] {1, 3}
  %a = mul(%x, %two)
  %b = sub(%a, %row)
  %y = mul(%b, %row)
  return %y
})";

TEST(MergeScales, LeavesOneMultiplicationAndOneAddition) {
  const auto after = R"(graph (%x: float32[3,2]) {
    %scale = constant float32[1,2] {2, 6}
    %shift = constant float32[1,2] {-1, -9}
    %a = mul(%x, %scale)
    %y = add(%a, %shift)
    return %y
  })";
  EXPECT_TRUE(becomes(merge_scales, kChain, after));
  EXPECT_TRUE(stays(merge_scales, after));
}

TEST(MergeScales, StopsAtAResultThatOthersRead) {
  EXPECT_TRUE(stays(merge_scales, with(kChain, "return %y", "return %y, %b")));
}

TEST(MergeScales, LeavesCoordinatesExact) {
  EXPECT_TRUE(
      stays(merge_scales, with(kChain, "return %y", "%c = clamp(%y) low=0  %i = floor(%c)  return %i")));
}

TEST(MergeScales, LeavesRoundingByALargeNumber) {
  EXPECT_TRUE(stays(merge_scales, R"(graph (%x: float32[3]) {
    %large = constant float32[] {12582912}
    %a = add(%x, %large)
    %y = sub(%a, %large)
    return %y
  })"));
}

TEST(MergeScales, LeavesWhatKeepsAValueOffZero) {
  EXPECT_TRUE(stays(merge_scales, R"(graph (%x: float32[3]) {
    %one = constant float32[] {1}
    %tiny = constant float32[] {1e-8}
    %a = sub(%x, %one)
    %y = add(%a, %tiny)
    return %y
  })"));
  EXPECT_TRUE(stays(merge_scales, with(kChain, "return %y", "%root = sqrt(%y)  return %root")));
  EXPECT_TRUE(stays(merge_scales, with(kChain, "return %y", "%ratio = div(%x, %y)  return %ratio")));
}

TEST(MergeScales, LeavesIntegers) {
  EXPECT_TRUE(stays(merge_scales, with(with(kChain, "float32", "int32"), "mul(%x", "div(%x")));
}

}  // namespace
}  // namespace sprat::passes
