#include "passes/block_weights.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr std::string_view kScaledColumns = R"(graph (%x: float32[3,8]) {
    %w = constant int8[8,2] {3}  %scales = constant float32[1,2] {0.25, 2}  %zeros = constant int8[1,2] {1, 1}
    %b = dequantize(%w, %scales, %zeros)
    %y = matmul(%x, %b)
    return %y })";

TEST(BlockWeights, AColumnIsOneBlock) {
  EXPECT_TRUE(becomes(spell_weights_in_blocks, kScaledColumns, R"(graph (%x: float32[3,8]) {
    %w = constant int8[1,8,2] {3}  %scales = constant float32[1,1,2] {0.25, 2}  %zero = constant int8[] {1}
    %blocks = dequantize(%w, %scales, %zero)
    %b = reshape(%blocks) shape=[8,2]
    %y = matmul(%x, %b)
    return %y })"));
}

TEST(BlockWeights, LeavesScalesThatVaryWithinABlockAndOddSizes) {
  EXPECT_TRUE(stays(spell_weights_in_blocks,
                    with(kScaledColumns, "float32[1,2] {0.25, 2}", "float32[8,1] random(1)")));
  EXPECT_TRUE(stays(spell_weights_in_blocks, with(with(kScaledColumns, "[3,8]", "[3,7]"), "[8,2]", "[7,2]")));
}

}  // namespace
}  // namespace sprat::passes
