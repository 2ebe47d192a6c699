#include "passes/fold_scales.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr auto kConvAndBatchNorm = R"(graph (%x: float32[1,2,2]) {
  %w = constant float32[2,2,1] {1, 2, 3, 4}
  %c = conv(%x, %w) strides=[1] dilations=[1] before=[0] after=[0]
  %mean = constant float32[1,2,1] {1, -1}
  %deviation = constant float32[1,2,1] {2, 0.5}
  %shift = constant float32[] {10}
  %d = sub(%c, %mean)
  %n = div(%d, %deviation)
  %y = add(%shift, %n)
  return %y
})";

constexpr auto kFoldedConv = R"(graph (%x: float32[1,2,2]) {
  %w = constant float32[2,2,1] {0.5, 1, 6, 8}
  %b = constant float32[2] {9.5, 12}
  %y = conv(%x, %w, %b) strides=[1] dilations=[1] before=[0] after=[0]
  return %y
})";

std::string channels_last(std::string_view text) {
  return with(text, "strides", "channels_last=true strides");
}

TEST(FoldScales, ABatchNormGoesIntoTheConvolutionInEitherLayout) {
  EXPECT_TRUE(becomes(fold_scales, kConvAndBatchNorm, kFoldedConv));
  EXPECT_TRUE(becomes(fold_scales, with(channels_last(kConvAndBatchNorm), "[1,2,1]", "[1,1,2]"),
                      channels_last(kFoldedConv)));
}

TEST(FoldScales, ConstantsAlongAnotherAxisStay) {
  EXPECT_TRUE(stays(fold_scales, with(kConvAndBatchNorm, "[1,2,1]", "[1,1,2]")));
  EXPECT_TRUE(stays(fold_scales, with(kConvAndBatchNorm, "[1,2,1]", "[2,1,1]")));
  EXPECT_TRUE(stays(fold_scales, channels_last(kConvAndBatchNorm)));
}

TEST(FoldScales, AResultThatOthersReadStays) {
  EXPECT_TRUE(stays(fold_scales, with(kConvAndBatchNorm, "return %y", "return %y, %c")));
}

TEST(FoldScales, AScaleBeforeAPaddedConvolutionStays) {
  EXPECT_TRUE(stays(fold_scales, R"(graph (%x: float32[1,1,4]) {
    %shift = constant float32[] {2}
    %a = add(%x, %shift)
    %w = constant float32[1,1,3] {1}
    %y = conv(%a, %w) strides=[1] dilations=[1] before=[1] after=[1]
    return %y
  })"));
}

constexpr auto kLayerScale = R"(graph (%x: float32[3,2]) {
  %w = constant float32[2,2] {1, 2, 3, 4}
  %m = matmul(%x, %w)
  %b = constant float32[1,2] {1, 2}
  %s = add(%m, %b)
  %g = constant float32[1,2] {10, -1}
  %y = mul(%g, %s)
  return %y
})";

TEST(FoldScales, ALayerScaleGoesIntoTheWeightAndTheBias) {
  const auto after = R"(graph (%x: float32[3,2]) {
    %w = constant float32[2,2] {10, -2, 30, -4}
    %m = matmul(%x, %w)
    %b = constant float32[1,2] {10, -2}
    %y = add(%m, %b)
    return %y
  })";
  EXPECT_TRUE(becomes(fold_scales, kLayerScale, after));
  EXPECT_TRUE(stays(fold_scales, after));
  const auto transposed = [](std::string_view text) {
    return with(text, "(%x, %w)", "(%x, %w) transpose_b=true");
  };
  EXPECT_TRUE(becomes(fold_scales, transposed(kLayerScale),
                      with(transposed(after), "10, -2, 30, -4", "10, 20, -3, -4")));
}

TEST(FoldScales, NothingIsFoldedIntoInfinityOrHalfPrecision) {
  EXPECT_TRUE(stays(fold_scales, with(kLayerScale, "{10, -1}", "{inf, -1}")));
  EXPECT_TRUE(stays(fold_scales, with(kLayerScale, "{1, 2, 3, 4}", "{1e38, 2, 3, 4}")));
  EXPECT_TRUE(stays(fold_scales, with(kLayerScale, "float32", "float16")));
}

TEST(FoldScales, ASharedWeightIsCopiedOnlyIfSmall) {
  const auto before = R"(graph (%x: float32[1,2]) {
    %w = constant float32[2,2] {1}
    %three = constant float32[] {3}
    %a = matmul(%x, %w)
    %b = mul(%a, %three)
    %y = matmul(%b, %w)
    return %y
  })";
  EXPECT_TRUE(becomes(fold_scales, before, R"(graph (%x: float32[1,2]) {
    %scaled = constant float32[2,2] {3}
    %b = matmul(%x, %scaled)
    %w = constant float32[2,2] {1}
    %y = matmul(%b, %w)
    return %y
  })"));
  EXPECT_TRUE(stays(fold_scales, with(with(before, "[2,2]", "[512,512]"), "[1,2]", "[1,512]")));
}

TEST(FoldScales, ArithmeticGoesIntoANormalisation) {
  const auto before = R"(graph (%x: float32[2,2]) {
    %g = constant float32[1,2] {1, 2}
    %n = normalize(%x, %g) axes=[1] epsilon=0.1
    %b = constant float32[1,2] {3, 4}
    %y = sub(%b, %n)
    return %y
  })";
  EXPECT_TRUE(becomes(fold_scales, before, R"(graph (%x: float32[2,2]) {
    %g = constant float32[1,2] {-1, -2}
    %b = constant float32[1,2] {3, 4}
    %y = normalize(%x, %g, %b) axes=[1] epsilon=0.1
    return %y
  })"));
  EXPECT_TRUE(stays(fold_scales, with(before, "[1,2] {3, 4}", "[2,1] {3, 4}")));
  EXPECT_TRUE(stays(fold_scales, with(before, "sub", "div")));
}

}  // namespace
}  // namespace sprat::passes
