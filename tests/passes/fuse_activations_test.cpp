#include "passes/fuse_activations.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

std::string fused(std::string_view node) {
  return cat("graph (%x: float32[3,7]) { %y = ", node, "  return %y }");
}

constexpr auto kGelu = R"(graph (%x: float32[3,7]) {
  %root = constant float32[] {1.4142135}
  %one = constant float32[] {1}
  %half = constant float32[] {0.5}
  %d = div(%x, %root)
  %e = erf(%d)
  %a = add(%e, %one)  %m = mul(%x, %a)  %y = mul(%m, %half)
  return %y
})";

TEST(FuseActivations, GeluInAnyOrder) {
  for (const auto* ending : {"%a = add(%e, %one)  %m = mul(%x, %a)  %y = mul(%m, %half)",
                             "%a = add(%one, %e)  %m = mul(%half, %x)  %y = mul(%a, %m)",
                             "%a = mul(%e, %half)  %m = add(%a, %half)  %y = mul(%m, %x)",
                             "%a = mul(%x, %e)  %m = add(%x, %a)  %y = mul(%m, %half)"}) {
    const std::string before =
        with(kGelu, "%a = add(%e, %one)  %m = mul(%x, %a)  %y = mul(%m, %half)", ending);
    EXPECT_TRUE(becomes(fuse_activations, before, fused("gelu(%x)"))) << ending;
  }
}

TEST(FuseActivations, LookalikesOfGeluStay) {
  EXPECT_TRUE(stays(fuse_activations, with(kGelu, "1.4142135", "1.415")));
  EXPECT_TRUE(stays(fuse_activations, with(kGelu, "{0.5}", "{0.25}")));
  EXPECT_TRUE(stays(fuse_activations, with(kGelu, "div(%x, %root)", "div(%root, %x)")));
  EXPECT_TRUE(stays(fuse_activations, with(kGelu, "return %y", "return %y, %a")));
  EXPECT_TRUE(
      stays(fuse_activations, with(kGelu, "%m = mul(%x, %a)", "%other = abs(%x)  %m = mul(%other, %a)")));
  // Eight digits are not the square root of two in double precision.
  EXPECT_TRUE(stays(fuse_activations, with(kGelu, "float32", "float64")));
}

TEST(FuseActivations, GeluWithTanh) {
  const auto before = R"(graph (%x: float32[3,7]) {
    %slope = constant float32[] {0.7978845608}
    %cubic = constant float32[] {0.044715}
    %one = constant float32[] {1}
    %half = constant float32[] {0.5}
    %a = mul(%x, %cubic)
    %b = mul(%a, %x)
    %c = add(%one, %b)
    %d = mul(%x, %slope)
    %e = mul(%d, %c)
    %t = tanh(%e)
    %f = add(%t, %one)
    %g = mul(%half, %x)
    %y = mul(%g, %f)
    return %y
  })";
  EXPECT_TRUE(becomes(fuse_activations, before, fused("gelu(%x) tanh_approximation=true")));
  EXPECT_TRUE(stays(fuse_activations, with(before, "mul(%a, %x)", "mul(%a, %one)")));
}

TEST(FuseActivations, Silu) {
  const auto before = "graph (%x: float32[3,7]) { %s = sigmoid(%x)  %y = mul(%s, %x)  return %y }";
  EXPECT_TRUE(becomes(fuse_activations, before, fused("silu(%x)")));
  EXPECT_TRUE(stays(fuse_activations, with(before, "%s = sigmoid(%x)", "%n = neg(%x)  %s = sigmoid(%n)")));
}

TEST(FuseActivations, HardSwish) {
  const auto before = R"(graph (%x: float32[3,7]) {
    %three = constant float32[] {3}
    %six = constant float32[] {6}
    %a = add(%x, %three)  %c = clamp(%a) low=0 high=6  %m = mul(%x, %c)  %y = div(%m, %six)
    return %y
  })";
  EXPECT_TRUE(becomes(fuse_activations, before, fused("hard_swish(%x)")));
  EXPECT_TRUE(becomes(fuse_activations,
                      with(before, "%c = clamp(%a) low=0 high=6  %m = mul(%x, %c)  %y = div(%m, %six)",
                           "%d = div(%a, %six)  %c = clamp(%d) low=0 high=1  %y = mul(%x, %c)"),
                      fused("hard_swish(%x)")));
  EXPECT_TRUE(stays(fuse_activations, with(before, "high=6", "high=5")));
  EXPECT_TRUE(stays(fuse_activations, with(before, "low=0", "low=-1")));
}

}  // namespace
}  // namespace sprat::passes
