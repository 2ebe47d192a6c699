#include "passes/widen_halves.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

TEST(WidenHalves, ComputesInFloatAndRoundsEachResult) {
  EXPECT_TRUE(becomes(widen_halves, R"(graph (%x: float16[2,3], %w: float16[3,2], %z: float16[2,2]) {
    %m = matmul(%x, %w)
    %y = less(%m, %z)
    return %y
  })",
                      R"(graph (%x: float16[2,3], %w: float16[3,2], %z: float16[2,2]) {
    %wide_x = cast(%x) to=float32
    %wide_w = cast(%w) to=float32
    %product = matmul(%wide_x, %wide_w)
    %m = cast(%product) to=float16
    %wide_m = cast(%m) to=float32
    %wide_z = cast(%z) to=float32
    %y = less(%wide_m, %wide_z)
    return %y
  })"));
}

TEST(WidenHalves, LeavesWhatOnlyMovesData) {
  EXPECT_TRUE(stays(widen_halves, "graph (%x: bfloat16[2,3]) { %y = transpose(%x) perm=[1,0]  return %y }"));
}

}  // namespace
}  // namespace sprat::passes
