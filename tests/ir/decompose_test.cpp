#include "ir/decompose.h"

#include <gtest/gtest.h>

#include <cmath>

#include "harness/interpret.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "ir/verify.h"

namespace sprat::ir {
namespace {

/// Decomposes the one node that `statements` end with, and compares what its pieces compute.
void expect_pieces_give(std::string_view statements, const std::vector<double>& expected,
                        double tolerance = 1e-6) {
  Graph graph = parse(cat("graph () {", statements, " return %y }"));
  const TensorType type = graph.outputs()[0]->type();
  const Origin origin = graph.nodes().back()->origin;
  decompose(graph, graph.nodes().back());
  verify(graph);
  for (const Node* node : graph.nodes()) EXPECT_EQ(node->origin.sources(), origin.sources());

  const Tensor result = testing::interpret(graph, {}).at(0);
  ASSERT_EQ(result.type(), type);
  ASSERT_EQ(result.size(), std::ssize(expected));
  for (int64_t i = 0; i < result.size(); ++i)
    EXPECT_NEAR(result.number_at(i), expected[i], tolerance) << statements;
}

TEST(Decompose, Activations) {
  const std::string x = "%x = constant float32[3] {-1, 0, 2} %y = ";
  // The normal distribution's table gives 0.158655 at -1 and 0.977250 at 2.
  expect_pieces_give(x + "gelu(%x)", {-0.158655, 0, 2 * 0.977250});
  expect_pieces_give(x + "gelu(%x) tanh_approximation=true", {-0.158808, 0, 1.954598});
  expect_pieces_give(x + "silu(%x)", {-1 / (1 + std::exp(1)), 0, 2 / (1 + std::exp(-2))});
  expect_pieces_give("%x = constant float32[4] {-4, -1.5, 1.5, 4} %y = hard_swish(%x)",
                     {0, -0.375, 1.125, 4});
}

TEST(Decompose, SoftmaxOfLargeNumbers) {
  const std::string x = "%x = constant float32[2,2] {1000, 0, 1001, 0} %y = ";
  const double low = 1 / (1 + std::exp(1));
  expect_pieces_give(x + "softmax(%x) axis=0", {low, 0.5, 1 - low, 0.5});
  expect_pieces_give(x + "softmax(%x) axis=1 logarithm=true", {0, -1000, 0, -1001});
}

TEST(Decompose, Normalize) {
  const std::string x = R"(%x = constant float32[1,2] {1, 7} %scale = constant float32[1,2] {5, 10}
                           %bias = constant float32[1,1] {1} %y = )";
  expect_pieces_give(x + "normalize(%x, %scale, %bias) axes=[1] epsilon=16", {-2, 7});
  expect_pieces_give(x + "normalize(%x, %scale) axes=[1] rms=true", {1, 14});
}

TEST(Decompose, SquaresOfHalfFloatsDoNotOverflow) {
  expect_pieces_give("%x = constant float16[2] {-1000, 1000} %y = normalize(%x) axes=[0]", {-1, 1});
}

TEST(Decompose, AttentionWithARowMaskedWhole) {
  const double low = 1 / (1 + std::exp(1));
  expect_pieces_give(R"(%q = constant float32[3,1] {2}
                        %k = constant float32[2,1] {0, 1}
                        %v = constant float32[2,1] {1, 3}
                        %mask = constant float32[3,2] {0, 0, 0, -inf, -inf, -inf}
                        %y = attention(%q, %k, %v, %mask) scale=0.5 zero_nan_weights=true)",
                     {low + 3 * (1 - low), 1, 0});
}

}  // namespace
}  // namespace sprat::ir
