#include "passes/fold_pads.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr auto kConv = R"(graph (%x: float32[1,2,s0], %w: float32[3,2,3]) {
  %fill = constant float32[] {0}
  %p = pad(%x, %fill) before=[0,0,1] after=[0,0,2]
  %y = conv(%p, %w) strides=[2] dilations=[1] before=[1] after=[0]
  return %y
})";

constexpr auto kPool = R"(graph (%x: float32[1,2,5]) {
  %a = neg(%x)
  %fill = constant float32[] {0}
  %p = pad(%a, %fill) before=[0,0,1] after=[0,0,1]
  %y = pool(%p) kind=average window=[3] strides=[2] dilations=[1] before=[0] after=[0]
  return %y
})";

constexpr auto kPaddedPool = R"(graph (%x: float32[1,2,5]) {
  %a = neg(%x)
  %y = pool(%a) kind=average count_padding=true window=[3] strides=[2] dilations=[1] before=[1] after=[1]
  return %y
})";

TEST(FoldPads, ZerosGoIntoAConvolution) {
  EXPECT_TRUE(becomes(fold_pads, kConv, R"(graph (%x: float32[1,2,s0], %w: float32[3,2,3]) {
    %y = conv(%x, %w) strides=[2] dilations=[1] before=[2] after=[2]
    return %y
  })",
                      {6}));
}

TEST(FoldPads, OtherFillsModesAndAxesStay) {
  EXPECT_TRUE(stays(fold_pads, with(kConv, "{0}", "{1}")));
  EXPECT_TRUE(stays(fold_pads, with(kConv, "after=[0,0,2]", "after=[0,0,2] mode=reflect")));
  EXPECT_TRUE(stays(fold_pads, with(kConv, "before=[0,0,1]", "before=[1,0,1]")));
  // The padded axis is now that of the channels.
  EXPECT_TRUE(stays(fold_pads, with(with(with(kConv, "[1,2,s0]", "[1,5,2]"), "[3,2,3]", "[3,5,3]"), "strides",
                                    "channels_last=true strides")));
}

TEST(FoldPads, ZerosCountInAnAverage) {
  EXPECT_TRUE(becomes(fold_pads, kPool, kPaddedPool));
  EXPECT_TRUE(stays(fold_pads, with(kPool, "before=[0] ", "before=[1] ")));
  EXPECT_TRUE(stays(fold_pads, with(kPool, "window", "ceil_mode=true window")));
}

TEST(FoldPads, AMaximumTakesOnlyAFillThatCannotWin) {
  const std::string before = with(kPool, "average", "max");
  const std::string after = with(kPaddedPool, "average count_padding=true", "max");
  EXPECT_TRUE(stays(fold_pads, before));
  EXPECT_TRUE(becomes(fold_pads, with(before, "{0}", "{-inf}"), after));
  EXPECT_TRUE(becomes(fold_pads, with(before, "neg", "abs"), with(after, "neg", "abs")));
  // The first window would hold nothing but the fill.
  EXPECT_TRUE(stays(fold_pads, with(with(before, "neg", "abs"), "before=[0,0,1]", "before=[0,0,3]")));
}

}  // namespace
}  // namespace sprat::passes
