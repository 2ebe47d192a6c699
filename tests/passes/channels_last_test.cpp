#include "passes/cancel_transposes.h"
#include "passes/examples.h"
#include "passes/pipeline.h"
#include "passes/use_channels_last.h"

namespace sprat::passes {
namespace {

bool channels_last_pipeline(ir::Graph& graph) {
  optimize(graph, {.channels_last = true});
  return true;
}

/// Spells out PLAIN, the attributes of a window that moves one step at a time.
std::string plain(std::string_view text) {
  return with(text, "PLAIN", "strides=[1] dilations=[1] before=[0] after=[0]");
}

TEST(UseChannelsLast, PutsEachWindowBetweenTransposes) {
  const std::string after = plain(R"(graph (%x: float32[1,2,5], %w: float32[3,2,2]) {
    %t = transpose(%x) perm=[0,2,1]
    %c = conv(%t, %w) PLAIN channels_last=true
    %p = pool(%c) kind=max window=[2] PLAIN channels_last=true
    %y = transpose(%p) perm=[0,2,1]
    return %y
  })");
  EXPECT_TRUE(becomes(use_channels_last, plain(R"(graph (%x: float32[1,2,5], %w: float32[3,2,2]) {
    %c = conv(%x, %w) PLAIN
    %y = pool(%c) kind=max window=[2] PLAIN
    return %y
  })"),
                      after));
  EXPECT_TRUE(stays(use_channels_last, after));
}

TEST(CancelTransposes, ReordersAGroupWithItsAxes) {
  EXPECT_TRUE(becomes(cancel_transposes, R"(graph (%x: float32[2,3,4]) {
    %t = transpose(%x) perm=[2,0,1]
    %fill = constant float32[] {1}
    %p = pad(%t, %fill) before=[1,0,0] after=[0,0,2]
    %s = slice(%p) starts=[0,0,4] sizes=[5,2,3] steps=[1,1,-1]
    %y = reduce(%s) kind=max axes=[0,1]
    return %y
  })",
                      R"(graph (%x: float32[2,3,4]) {
    %fill = constant float32[] {1}
    %p = pad(%x, %fill) before=[0,0,1] after=[0,2,0]
    %s = slice(%p) starts=[0,4,0] sizes=[2,3,5] steps=[1,-1,1]
    %r = reduce(%s) kind=max axes=[0,2]
    %y = transpose(%r) perm=[2,0,1]
    return %y
  })"));
}

TEST(CancelTransposes, NeverMakesMoreOfThem) {
  const auto text = R"(graph (%x: float32[3,4], %other: float32[4,3]) {
    %t = transpose(%x) perm=[1,0]
    %y = add(%t, %other)
    return %y
  })";
  EXPECT_TRUE(stays(cancel_transposes, text));
  EXPECT_TRUE(
      stays(cancel_transposes, with(with(text, "add(%t, %other)", "exp(%t)"), "return %y", "return %y, %t")));
  EXPECT_TRUE(stays(cancel_transposes, with(text, "add(%t, %other)", "softmax(%t) axis=1")));
}

TEST(CancelTransposes, ATransposeWithinAGroupDoesNotCancel) {
  EXPECT_TRUE(stays(cancel_transposes, R"(graph (%x: float32[2,1,4]) {
    %twice = concat(%x, %x) axis=1
    %t = transpose(%twice) perm=[1,0,2]
    %y = add(%twice, %t)
    return %y
  })"));
}

TEST(ChannelsLast, ConvertsOnlyAtTheEdgeOfResidualsGatesAndConcatenations) {
  EXPECT_TRUE(becomes(channels_last_pipeline,
                      plain(R"(graph (%x: float32[s0,2,s1], %w: float32[2,2,1], %z: float32[2,4,1]) {
    %c = conv(%x, %w) PLAIN
    %r = add(%c, %x)
    %mean = reduce(%r) kind=mean axes=[2]
    %e = conv(%mean, %w) PLAIN
    %gate = sigmoid(%e)
    %g = mul(%r, %gate)
    %both = concat(%g, %c) axis=1
    %scale = constant float32[1,4,1] random(1)
    %s = mul(%both, %scale)
    %y = conv(%s, %z) PLAIN
    return %y
  })"),
                      plain(R"(graph (%x: float32[s0,2,s1], %w: float32[2,2,1], %z: float32[2,4,1]) {
    %t = transpose(%x) perm=[0,2,1]
    %c = conv(%t, %w) PLAIN channels_last=true
    %r = add(%c, %t)
    %mean = reduce(%r) kind=mean axes=[1]
    %e = conv(%mean, %w) PLAIN channels_last=true
    %gate = sigmoid(%e)
    %g = mul(%r, %gate)
    %both = concat(%g, %c) axis=2
    %scale = constant float32[1,1,4] random(1)
    %s = mul(%both, %scale)
    %last = conv(%s, %z) PLAIN channels_last=true
    %y = transpose(%last) perm=[0,2,1]
    return %y
  })"),
                      {2, 5}));
}

TEST(ChannelsLast, CancelsAModelsOwnTransposesAndFoldsWhatTheyHid) {
  EXPECT_TRUE(becomes(channels_last_pipeline, plain(R"(graph (%x: float32[1,5,2], %w: float32[2,2,1]) {
    %first = transpose(%x) perm=[0,2,1]
    %c = conv(%first, %w) PLAIN
    %n = normalize(%c) axes=[1] epsilon=0.1
    %last = transpose(%n) perm=[0,2,1]
    %weight = constant float32[2,2] {1, 2, 3, 4}
    %m = matmul(%last, %weight)
    %again = transpose(%m) perm=[0,2,1]
    %scale = constant float32[1,2,1] {2, 3}
    %s = mul(%scale, %again)
    %r = add(%s, %first)
    %y = transpose(%r) perm=[0,2,1]
    return %y
  })"),
                      plain(R"(graph (%x: float32[1,5,2], %w: float32[2,2,1]) {
    %c = conv(%x, %w) PLAIN channels_last=true
    %n = normalize(%c) axes=[2] epsilon=0.1
    %weight = constant float32[2,2] {2, 6, 6, 12}
    %m = matmul(%n, %weight)
    %y = add(%m, %x)
    return %y
  })")));
}

TEST(ChannelsLast, AChannelShuffleIsOneSmallTranspose) {
  EXPECT_TRUE(becomes(channels_last_pipeline, plain(R"(graph (%x: float32[1,5,6], %w: float32[6,6,1]) {
    %first = transpose(%x) perm=[0,2,1]
    %c = conv(%first, %w) PLAIN
    %groups = reshape(%c) shape=[1,2,3,5]
    %swapped = transpose(%groups) perm=[0,2,1,3]
    %shuffled = reshape(%swapped) shape=[1,6,5]
    %d = conv(%shuffled, %w) PLAIN
    %y = transpose(%d) perm=[0,2,1]
    return %y
  })"),
                      plain(R"(graph (%x: float32[1,5,6], %w: float32[6,6,1]) {
    %c = conv(%x, %w) PLAIN channels_last=true
    %groups = reshape(%c) shape=[5,2,3]
    %swapped = transpose(%groups) perm=[0,2,1]
    %shuffled = reshape(%swapped) shape=[1,5,6]
    %y = conv(%shuffled, %w) PLAIN channels_last=true
    return %y
  })")));
}

}  // namespace
}  // namespace sprat::passes
