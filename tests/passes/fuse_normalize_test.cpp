#include "passes/fuse_normalize.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr auto kLayerNorm = R"(graph (%x: float32[4,4], %g: float32[1,4], %b: float32[1,4]) {
  %epsilon = constant float32[] {0.001}
  %one = constant float32[] {1}
  %mean = reduce(%x) kind=mean axes=[1]
  %d = sub(%x, %mean)
  %square = mul(%d, %d)
  %variance = reduce(%square) kind=mean axes=[1]
  %sum = add(%variance, %epsilon)
  %root = sqrt(%sum)
  %n = div(%d, %root)  %s = mul(%n, %g)  %y = add(%s, %b)
  return %y
})";
constexpr auto kEnding = "%n = div(%d, %root)  %s = mul(%n, %g)  %y = add(%s, %b)";

constexpr auto kFused = R"(graph (%x: float32[4,4], %g: float32[1,4], %b: float32[1,4]) {
  %y = normalize(%x, %g, %b) axes=[1] epsilon=0.001
  return %y
})";

TEST(FuseNormalize, LayerNormInEachSpelling) {
  for (const auto* ending : {
           kEnding,
           "%r = div(%one, %root)  %n = mul(%r, %d)  %s = mul(%g, %n)  %y = add(%b, %s)",
           "%r = div(%one, %root)  %f = mul(%r, %g)  %s = mul(%d, %f)  %y = add(%s, %b)",
           "%r = div(%one, %root)  %f = mul(%r, %g)  %s = mul(%x, %f)  %m = mul(%mean, %f)  %o = sub(%b, %m)"
           "  %y = add(%s, %o)",
       }) {
    EXPECT_TRUE(becomes(fuse_normalize, with(kLayerNorm, kEnding, ending), kFused)) << ending;
  }
}

TEST(FuseNormalize, AMeanMayBeASumOverItsCount) {
  const std::string before =
      with(kLayerNorm, "%variance = reduce(%square) kind=mean axes=[1]",
           "%count = constant float32[] {4}  %total = reduce(%square) kind=sum axes=[1]"
           "  %variance = div(%total, %count)");
  EXPECT_TRUE(becomes(fuse_normalize, before, kFused));
  EXPECT_TRUE(stays(fuse_normalize, with(before, "{4}", "{3}")));
}

TEST(FuseNormalize, OverAnyAxis) {
  const auto over_columns = [](std::string_view text) {
    return with(with(text, "axes=[1]", "axes=[0]"), "[1,4]", "[4,1]");
  };
  EXPECT_TRUE(becomes(fuse_normalize, over_columns(kLayerNorm), over_columns(kFused)));
}

TEST(FuseNormalize, WithoutTheMeanItIsRms) {
  const std::string before =
      with(with(with(kLayerNorm, "%mean = reduce(%x) kind=mean axes=[1]", ""), "%d = sub(%x, %mean)", ""),
           "%d", "%x");
  EXPECT_TRUE(becomes(fuse_normalize, before, with(kFused, "axes", "rms=true axes")));
}

TEST(FuseNormalize, AMeanAlongAnotherAxisIsNoPartOfIt) {
  EXPECT_TRUE(becomes(fuse_normalize,
                      with(kLayerNorm, "reduce(%x) kind=mean axes=[1]", "reduce(%x) kind=mean axes=[0]"),
                      with(kFused, "%y = normalize(%x, %g, %b)",
                           "%mean = reduce(%x) kind=mean axes=[0]  %d = sub(%x, %mean)"
                           "  %y = normalize(%d, %g, %b) rms=true")));
}

TEST(FuseNormalize, AScaleThatIsNoRowStaysOutside) {
  const auto column = [](std::string_view text) {
    return with(text, "%g: float32[1,4]", "%g: float32[4,1]");
  };
  EXPECT_TRUE(becomes(fuse_normalize, column(kLayerNorm),
                      with(column(kFused), "%y = normalize(%x, %g, %b) axes=[1] epsilon=0.001",
                           "%n = normalize(%x) axes=[1] epsilon=0.001  %s = mul(%n, %g)  %y = add(%s, %b)")));
}

TEST(FuseNormalize, LookalikesStay) {
  // Without keepdims the variances broadcast along the wrong axis.
  EXPECT_TRUE(stays(fuse_normalize, with(kLayerNorm, "%sum = add(%variance,",
                                         "%row = reshape(%variance) shape=[1,4]  %sum = add(%row,")));
  EXPECT_TRUE(stays(fuse_normalize, with(kLayerNorm, "div(%d, %root)", "div(%x, %root)")));
  EXPECT_TRUE(stays(fuse_normalize, with(kLayerNorm, "div(%d, %root)", "div(%root, %d)")));
  EXPECT_TRUE(stays(fuse_normalize, with(kLayerNorm, "mul(%d, %d)", "mul(%d, %x)")));
  EXPECT_TRUE(
      stays(fuse_normalize, with(kLayerNorm, "reduce(%square) kind=mean", "reduce(%square) kind=max")));
  EXPECT_TRUE(stays(fuse_normalize, with(kLayerNorm, "return %y", "return %y, %variance")));
}

}  // namespace
}  // namespace sprat::passes
