#include "backend/flops.h"

#include <gtest/gtest.h>

#include "ir/text.h"

namespace sprat::backend {
namespace {

std::string flops(std::string_view inputs, std::string_view node) {
  return to_string(
      flops_of(*ir::parse(cat("graph (", inputs, ") { %y = ", node, " return %y }")).nodes()[0]));
}

TEST(Flops, CountTwoForEachMultiplyAdd) {
  EXPECT_EQ(flops("%a: float32[s0,3,5], %b: float32[7,5]", "matmul(%a, %b) transpose_b=true"), "210*s0");
  // 6 x 4 x 4 results, each of 2 channels x 3 x 3 taps.
  EXPECT_EQ(flops("%x: float32[1,4,8,8], %w: float32[6,2,3,3]",
                  "conv(%x, %w) strides=[2,2] dilations=[1,1] before=[1,1] after=[1,1] groups=2"),
            "3456");
  // 2 x 3 x 5 scores, each of 4 terms and then used for 6 values.
  EXPECT_EQ(flops("%q: float32[2,3,4], %k: float32[1,5,4], %v: float32[1,5,6]", "attention(%q, %k, %v)"),
            "600");
  EXPECT_EQ(flops("%x: float32[9]", "mul(%x, %x)"), "0");
}

}  // namespace
}  // namespace sprat::backend
