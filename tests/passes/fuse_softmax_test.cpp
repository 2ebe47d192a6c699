#include "passes/fuse_softmax.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr auto kSoftmaxInPieces = R"(graph (%x: float32[4,4], %z: float32[4,4]) {
  %top = reduce(%x) kind=max axes=[1]
  %d = sub(%x, %top)
  %e = exp(%d)
  %sum = reduce(%e) kind=sum axes=[1]
  %y = div(%e, %sum)
  return %y
})";
constexpr auto kWholeSoftmax = R"(graph (%x: float32[4,4], %z: float32[4,4]) {
  %y = softmax(%x) axis=1
  return %y
})";

std::string log_softmax_in_pieces() {
  return with(kSoftmaxInPieces, "%y = div(%e, %sum)", "%l = log(%sum)  %y = sub(%d, %l)");
}

TEST(FuseSoftmax, PlainAndLogarithmic) {
  EXPECT_TRUE(becomes(fuse_softmax, kSoftmaxInPieces, kWholeSoftmax));
  EXPECT_TRUE(becomes(fuse_softmax, with(kSoftmaxInPieces, "axes=[1]", "axes=[0]"),
                      with(kWholeSoftmax, "axis=1", "axis=0")));
  EXPECT_TRUE(
      becomes(fuse_softmax, log_softmax_in_pieces(), with(kWholeSoftmax, "axis=1", "axis=1 logarithm=true")));
}

TEST(FuseSoftmax, NearMissesStay) {
  for (const std::string& pieces : {std::string(kSoftmaxInPieces), log_softmax_in_pieces()}) {
    EXPECT_TRUE(stays(fuse_softmax, with(pieces, "kind=max axes=[1]", "kind=max axes=[0]")));
    EXPECT_TRUE(stays(fuse_softmax, with(pieces, "axes=[1]", "axes=[0,1]")));
    EXPECT_TRUE(stays(fuse_softmax, with(pieces, "kind=max", "kind=min")));
    EXPECT_TRUE(stays(fuse_softmax, with(pieces, "kind=sum", "kind=mean")));
    EXPECT_TRUE(stays(fuse_softmax, with(pieces, "reduce(%x)", "reduce(%z)")));
    for (const auto* also : {"%top", "%d", "%e", "%sum"})
      EXPECT_TRUE(stays(fuse_softmax, with(pieces, "return %y", cat("return %y, ", also)))) << also;
  }
  EXPECT_TRUE(stays(fuse_softmax, with(kSoftmaxInPieces, "div(%e,", "div(%d,")));
  EXPECT_TRUE(stays(fuse_softmax, with(log_softmax_in_pieces(), "sub(%d,", "sub(%e,")));
}

}  // namespace
}  // namespace sprat::passes
