// Every other test trusts these comparisons, so they must be able to fail.
#include "host/one_node.h"

namespace sprat::testing {
namespace {

TEST(Comparison, IsRelativeToTheLargestFiniteValue) {
  const ir::Tensor expected = literal("float32[4] {1000, 0, inf, nan}");
  EXPECT_TRUE(close(literal("float32[4] {1000, 0.009, inf, nan}"), expected));
  EXPECT_FALSE(close(literal("float32[4] {1000, 0.011, inf, nan}"), expected));
  EXPECT_FALSE(close(literal("float32[4] {1000, nan, inf, nan}"), expected));
  EXPECT_FALSE(close(literal("float32[4] {1000, 0, -inf, nan}"), expected));
  EXPECT_FALSE(close(literal("float32[4] {1000, 0, inf, 0}"), expected));
}

TEST(Comparison, TypesIntegersAndCountsMustMatch) {
  const ir::Tensor expected = literal("int64[2] {1, 9007199254740993}");
  EXPECT_FALSE(close(literal("int64[2] {1, 9007199254740992}"), expected));
  EXPECT_FALSE(close(expected.reshaped({1, 2}), expected));
  EXPECT_FALSE(close(std::vector{expected}, std::vector{expected, expected}));
  EXPECT_STREQ(
      identical(literal("float32[2,2] {1, 2, 0, 4}"), literal("float32[2,2] {1, 2, -0.0, 4}")).message(),
      "1 of the 4 elements of float32[2,2] differ, first at [1,0]: expected -0, got 0");
}

TEST(RandomInputs, FollowTheSizesAndTheSeed) {
  const ir::Graph graph = ir::parse("graph (%a: float32[s1,s0], %b: float32[s1,s0]) { return %a }");
  const std::vector<ir::Tensor> inputs = random_inputs(graph, {2, 3});
  EXPECT_EQ(inputs[0].shape(), (ir::Ints{3, 2}));
  EXPECT_FALSE(close(inputs[0], inputs[1]));
  EXPECT_TRUE(identical(random_inputs(graph, {2, 3}), inputs));
  EXPECT_FALSE(close(random_inputs(graph, {2, 3}, 1), inputs));
}

}  // namespace
}  // namespace sprat::testing
