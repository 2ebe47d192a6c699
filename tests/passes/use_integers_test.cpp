#include "passes/use_integers.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

constexpr std::string_view kQuantizedLayer = R"(graph (%x: uint8[3,2]) {
    %s = constant float32[] {0.5}  %z = constant uint8[] {7}  %step = constant float32[] {0.25}
    %w = constant int8[2,2] {1, -2, 3, 4}  %scales = constant float32[1,2] {0.25, 2}  %zeros = constant int8[1,2] {0, 0}
    %a = dequantize(%x, %s, %z)
    %b = dequantize(%w, %scales, %zeros)
    %m = matmul(%a, %b)
    %c = clamp(%m) low=0 high=6
    %y = quantize(%c, %step, %z)
    return %y })";

TEST(UseIntegers, MultipliesBytesAndScalesOnce) {
  EXPECT_TRUE(becomes(use_integers, kQuantizedLayer, R"(graph (%x: uint8[3,2]) {
    %z = constant uint8[] {7}  %w = constant int8[2,2] {1, -2, 3, 4}  %zero = constant int8[] {0}
    %scales = constant float32[1,2] {0.5, 4}  %one = constant float32[] {1}
    %sums = integer_matmul(%x, %w, %z, %zero)
    %f = cast(%sums) to=float32
    %m = mul(%f, %scales)
    %c = clamp(%m) low=0 high=24
    %y = quantize(%c, %one, %z)
    return %y })"));
}

TEST(UseIntegers, LeavesScalesAlongTheSummedAxis) {
  EXPECT_TRUE(stays(use_integers, with(kQuantizedLayer, "float32[1,2]", "float32[2,1]")));
  EXPECT_TRUE(stays(use_integers, with(kQuantizedLayer, "float32[] {0.5}", "float32[1,2] {0.5, 1}")));
}

TEST(UseIntegers, LeavesActivationsOfSixteenBits) {
  EXPECT_TRUE(stays(use_integers, with(kQuantizedLayer, "uint8", "uint16")));
}

constexpr std::string_view kQuantizedPool = R"(graph (%x: int8[1,2,4]) {
    %s = constant float32[] {0.5}  %z = constant int8[] {7}  %step = constant float32[] {0.50}
    %a = dequantize(%x, %s, %z)
    %p = pool(%a) window=[2] strides=[2] dilations=[1] before=[0] after=[0]
    %y = quantize(%p, %step, %z)
    return %y })";

TEST(UseIntegers, PoolsBytesOnlyWhereThatKeepsThem) {
  EXPECT_TRUE(becomes(use_integers, kQuantizedPool, R"(graph (%x: int8[1,2,4]) {
    %y = pool(%x) window=[2] strides=[2] dilations=[1] before=[0] after=[0]
    return %y })"));
  EXPECT_TRUE(stays(use_integers, with(kQuantizedPool, "{0.50}", "{0.25}")));
  EXPECT_TRUE(stays(use_integers, with(kQuantizedPool, "{0.5", "{-0.5")));
  EXPECT_TRUE(stays(use_integers, with(kQuantizedPool, "window=", "kind=average window=")));
}

}  // namespace
}  // namespace sprat::passes
