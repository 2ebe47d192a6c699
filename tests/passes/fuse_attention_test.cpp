#include "passes/fuse_attention.h"

#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr auto kPlain =
    R"(graph (%q: float32[2,3,4,8], %k: float32[2,3,4,8], %v: float32[2,3,4,8], %m: float32[2,1,1,4]) {
  %half = constant float32[] {0.5}
  %s = matmul(%q, %k) transpose_b=true
  %p = softmax(%s) axis=3
  %y = matmul(%p, %v)
  return %y
})";

std::string attending(std::string_view nodes) {
  const std::string_view plain = kPlain;
  return cat(plain.substr(0, plain.find("%s =")), nodes, "  return %y }");
}

/// `steps` lead from %raw to %s.
std::string with_steps(std::string_view steps) {
  return with(with(kPlain, "%s = matmul", "%raw = matmul"), "%p =", cat(steps, "  %p ="));
}

TEST(FuseAttention, GathersScalesFromEverywhere) {
  EXPECT_TRUE(becomes(fuse_attention, with(kPlain, "%s = matmul(%q, %k) transpose_b=true", R"(
      %scaled_q = mul(%q, %half)
      %scaled_k = mul(%half, %k)
      %t = transpose(%scaled_k) perm=[0,1,3,2]
      %raw = matmul(%scaled_q, %t)
      %four = constant float32[] {4}
      %s = div(%raw, %four))"),
                      attending("%y = attention(%q, %k, %v) scale=0.0625")));
}

TEST(FuseAttention, LeavesAScaleThatOthersRead) {
  const std::string before =
      with(kPlain, "%s = matmul(%q,", "%scaled = mul(%q, %half)  %s = matmul(%scaled,");
  EXPECT_TRUE(becomes(fuse_attention, with(before, "(%p, %v)", "(%p, %scaled)"),
                      attending("%scaled = mul(%q, %half)  %y = attention(%scaled, %k, %scaled)")));
}

TEST(FuseAttention, CombinesMasksAndScalesThemWithTheScores) {
  EXPECT_TRUE(
      becomes(fuse_attention, with_steps("%s = add(%m, %raw)"), attending("%y = attention(%q, %k, %v, %m)")));
  EXPECT_TRUE(
      becomes(fuse_attention, with_steps("%a = add(%raw, %m)  %b = mul(%a, %half)  %s = sub(%b, %m)"),
              attending("%a = mul(%m, %half)  %b = sub(%a, %m)  %y = attention(%q, %k, %v, %b) scale=0.5")));
}

TEST(FuseAttention, TakesTheGuardAgainstNaN) {
  const std::string before = with(with_steps(R"(
      %hidden = constant float32[1,1,4,1] {0, -inf, 0, 0}
      %s = add(%raw, %hidden))"),
                                  "%y = matmul(%p, %v)", R"(
      %zero = constant float32[] {0}
      %nan = is_nan(%p)
      %safe = select(%nan, %zero, %p)
      %y = matmul(%safe, %v))");
  EXPECT_TRUE(becomes(fuse_attention, before, attending(R"(
      %hidden = constant float32[1,1,4,1] {0, -inf, 0, 0}
      %y = attention(%q, %k, %v, %hidden) zero_nan_weights=true)")));
  EXPECT_TRUE(stays(fuse_attention, with(before, "select(%nan, %zero", "select(%nan, %half")));
}

TEST(FuseAttention, LookalikesStay) {
  EXPECT_TRUE(stays(fuse_attention, with(kPlain, "axis=3", "axis=2")));
  EXPECT_TRUE(stays(fuse_attention, with(kPlain, "axis=3", "axis=3 logarithm=true")));
  EXPECT_TRUE(stays(fuse_attention, with(kPlain, "return %y", "return %y, %p")));
  EXPECT_TRUE(stays(fuse_attention, with(kPlain, "return %y", "return %y, %s")));
  EXPECT_TRUE(stays(fuse_attention, with(kPlain, "float32", "float16")));
  EXPECT_TRUE(stays(fuse_attention, with(with(kPlain, "4,8]", "4,4]"), "(%p, %v)", "(%v, %p)")));
  EXPECT_TRUE(stays(fuse_attention, with_steps("%s = mul(%raw, %m)")));
  EXPECT_TRUE(stays(fuse_attention, with_steps("%s = sub(%m, %raw)")));
  EXPECT_TRUE(stays(
      fuse_attention,
      with_steps("%a = reshape(%raw) shape=[2,3,2,8]  %b = exp(%a)  %s = reshape(%b) shape=[2,3,4,4]")));
}

TEST(FuseAttention, AWindowMaskIsNotRepeatedForEachPicture) {
  const auto before =
      R"(graph (%x: float32[s0,2,3,4,8], %bias: float32[1,3,4,4], %window: float32[1,2,1,4,4]) {
    %q = reshape(%x) shape=[2*s0,3,4,8]
    %raw = matmul(%q, %q) transpose_b=true
    %biased = add(%raw, %bias)
    %apart = reshape(%biased) shape=[s0,2,3,4,4]
    %masked = add(%apart, %window)
    %s = reshape(%masked) shape=[2*s0,3,4,4]
    %p = softmax(%s) axis=3
    %y = matmul(%p, %q)
    return %y
  })";
  EXPECT_TRUE(becomes(fuse_attention, before, R"(
  graph (%x: float32[s0,2,3,4,8], %bias: float32[1,3,4,4], %window: float32[1,2,1,4,4]) {
    %flat = reshape(%x) shape=[2*s0,3,4,8]
    %q = reshape(%flat) shape=[s0,2,3,4,8]
    %k = reshape(%flat) shape=[s0,2,3,4,8]
    %b = reshape(%bias) shape=[1,1,3,4,4]
    %mask = add(%b, %window)
    %v = reshape(%flat) shape=[s0,2,3,4,8]
    %a = attention(%q, %k, %v, %mask)
    %y = reshape(%a) shape=[2*s0,3,4,8]
    return %y
  })",
                      {3}));
}

TEST(FuseAttention, EveryRunThatWasValidStaysValid) {
  const auto text =
      R"(graph (%q: float32[s0,s1,8], %k: float32[s2,s3,8], %v: float32[s4,s5,8], %m: float32[s6,s7,s8]) {
    %raw = matmul(%q, %k) transpose_b=true
    %s = add(%raw, %m)
    %p = softmax(%s) axis=2
    %y = matmul(%p, %v)
    return %y
  })";
  const ir::Graph before = ir::parse(text);
  ir::Graph after = ir::parse(text);
  ASSERT_TRUE(fuse_attention(after));
  // In the last two, the mask enlarges the scores of a single query, and of a single key.
  for (const ir::Ints& sizes : std::vector<ir::Ints>{{2, 3, 2, 4, 2, 4, 2, 3, 4},
                                                     {1, 3, 1, 4, 1, 4, 2, 1, 1},
                                                     {2, 1, 2, 4, 1, 4, 1, 3, 4},
                                                     {2, 3, 2, 1, 2, 4, 1, 3, 4}}) {
    const auto inputs = testing::random_inputs(before, sizes);
    EXPECT_TRUE(testing::close(testing::interpret(after, inputs), testing::interpret(before, inputs)));
  }
}

constexpr auto kSelected = R"(graph (%x: float32[1,3,2], %other: float32[1,3,2]) {
  %w = constant float32[2,2] random(1)
  %q = matmul(%x, %w)
  %k = matmul(%x, %w) transpose_b=true
  %v = neg(%k)
  %keep = constant bool[1,3,3] {false, false, false, true, true, false, true, true, true}
  %fill = constant float32[] {-3.4028235e38}
  %raw = matmul(%q, %k) transpose_b=true  %s = select(%keep, %raw, %fill)  %p = softmax(%s) axis=2  %y = matmul(%p, %v)
  return %y
})";

TEST(FuseAttention, ASelectIsAMaskInSelfAttentionEvenOverAWholeRow) {
  const std::string_view text = kSelected;
  EXPECT_TRUE(becomes(fuse_attention, text, cat(text.substr(0, text.find("%raw =")), R"(
      %zero = constant float32[] {0}
      %mask = select(%keep, %zero, %fill)
      %y = attention(%q, %k, %v, %mask)
      return %y
    })")));
}

TEST(FuseAttention, ASelectStaysIfItHidesWhatAMaskWouldShow) {
  // The scores themselves, in a row that is masked whole.
  EXPECT_TRUE(stays(fuse_attention, with(kSelected, "-3.4028235e38", "-10000")));
  // A key that is NaN while its value is not.
  EXPECT_TRUE(stays(fuse_attention, with(kSelected, "neg(%k)", "matmul(%other, %w)")));
  // A query that is NaN, in a row that is masked whole.
  EXPECT_TRUE(stays(fuse_attention, with(kSelected, "%q = matmul(%x", "%q = matmul(%other")));
}

}  // namespace
}  // namespace sprat::passes
