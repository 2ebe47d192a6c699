#include "passes/simplify_algebra.h"

#include "passes/examples.h"

namespace sprat::passes {
namespace {

TEST(SimplifyAlgebra, DropsIdleOperators) {
  EXPECT_TRUE(becomes(simplify_algebra, R"(graph (%x: float32[s0,1], %none: float32[s0,0]) {
    %one = constant float32[1,1] {1}
    %zero = constant float32[] {0}
    %yes = constant bool[] {true}
    %a = mul(%one, %x)
    %b = sub(%a, %zero)
    %c = cast(%b) to=float32
    %d = pad(%c, %zero) before=[0,0] after=[0,0]
    %e = slice(%d) starts=[0,0] sizes=[s0,1] steps=[1,1]
    %f = select(%yes, %e, %zero)
    %g = concat(%none, %f) axis=1
    %h = reduce(%g) kind=mean axes=[1]
    %i = neg(%h)
    %j = neg(%i)
    return %j
  })",
                      "graph (%x: float32[s0,1], %none: float32[s0,0]) { return %x }", {3}));
}

TEST(SimplifyAlgebra, KeepsOperatorsThatOnlyLookIdle) {
  EXPECT_TRUE(stays(simplify_algebra, R"(graph (%x: float32[2]) {
    %zero = constant float32[] {0}
    %one = constant float32[] {1}
    %mostly_one = constant float32[2] {1, 2}
    %clears_the_sign_of_zero = add(%x, %zero)
    %keeps_nan = mul(%x, %zero)
    %negates = sub(%zero, %x)
    %inverts = div(%one, %x)
    %scales = mul(%x, %mostly_one)
    %reverses = slice(%x) starts=[1] sizes=[2] steps=[-1]
    return %clears_the_sign_of_zero, %keeps_nan, %negates, %inverts, %scales, %reverses
  })"));
}

TEST(SimplifyAlgebra, ANeutralOperandStillBroadcasts) {
  EXPECT_TRUE(becomes(simplify_algebra, R"(graph (%x: float32[s0,4]) {
    %ones = constant float32[3,1] {1}
    %y = mul(%x, %ones)
    return %y
  })",
                      "graph (%x: float32[s0,4]) { %y = broadcast(%x) shape=[3,4]  return %y }", {1}));
}

TEST(SimplifyAlgebra, MergesCastsOnlyThroughAWiderType) {
  const auto before = R"(graph (%x: float32[5]) {
    %a = cast(%x) to=float64
    %y = cast(%a) to=float32
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_algebra, before, "graph (%x: float32[5]) { return %x }"));
  for (const auto* narrower : {"float16", "int64", "bool"}) {
    EXPECT_TRUE(stays(simplify_algebra, with(before, "float64", narrower)));
  }
  EXPECT_TRUE(stays(simplify_algebra, with(with(before, "float32[5]", "int8[5]"), "float64", "uint16")));
  // From a float the second cast saturates, and from an integer it wraps.
  EXPECT_TRUE(stays(simplify_algebra, with(with(before, "float32[5]", "int16[5]"), "to=float32", "to=int8")));
}

TEST(SimplifyAlgebra, TakesRootsOnlyOfWhatIsNeverNegative) {
  const auto before = R"(graph (%x: float32[5]) {
    %two = constant float32[] {2}
    %half = constant float32[] {0.5}
    %square = pow(%x, %two)
    %y = pow(%square, %half)
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_algebra, before,
                      "graph (%x: float32[5]) { %square = mul(%x, %x)  %y = sqrt(%square)  return %y }"));
  EXPECT_TRUE(stays(simplify_algebra, with(before, "pow(%x, %two)", "log(%x)")));
}

TEST(SimplifyAlgebra, MakesOneClampOfScalarBounds) {
  const auto before = R"(graph (%x: float32[9]) {
    %low = constant float32[] {0}
    %high = constant float32[1] {0.5}
    %a = max(%low, %x)
    %y = min(%a, %high)
    return %y
  })";
  const auto after = "graph (%x: float32[9]) { %y = clamp(%x) low=0 high=0.5  return %y }";
  EXPECT_TRUE(becomes(simplify_algebra, before, after));
  EXPECT_TRUE(becomes(simplify_algebra, with(before, "{0.5}", "{-2}"),
                      with(after, "low=0 high=0.5", "low=-2 high=-2")));
  EXPECT_TRUE(stays(simplify_algebra, with(with(before, "{0}", "{nan}"), "{0.5}", "{nan}")));
  EXPECT_TRUE(stays(simplify_algebra,
                    with(with(with(before, "float32", "float64"), "{0}", "{0.1}"), "{0.5}", "{0.3}")));
}

TEST(SimplifyAlgebra, MergesSlices) {
  EXPECT_TRUE(
      becomes(simplify_algebra, R"(graph (%x: float32[12]) {
    %a = slice(%x) starts=[11] sizes=[6] steps=[-2]
    %y = slice(%a) starts=[1] sizes=[2] steps=[3]
    return %y
  })",
              "graph (%x: float32[12]) { %y = slice(%x) starts=[9] sizes=[2] steps=[-6]  return %y }"));
}

TEST(SimplifyAlgebra, SinksABroadcastUntilAnOperandImpliesIt) {
  const auto before = R"(graph (%x: float32[s0,4], %row: float32[1,4]) {
    %rows = broadcast(%row) shape=[s0,4]
    %e = exp(%rows)
    %y = add(%x, %e)
    return %y
  })";
  const auto after = R"(graph (%x: float32[s0,4], %row: float32[1,4]) {
    %e = exp(%row)
    %y = add(%x, %e)
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_algebra, before, after, {3}));
  EXPECT_TRUE(becomes(simplify_algebra, with(before, "add(%x, %e)", "add(%row, %e)"),
                      with(after, "%y = add(%x, %e)", "%s = add(%row, %e)  %y = broadcast(%s) shape=[s0,4]"),
                      {3}));
}

TEST(SimplifyAlgebra, KeepsABroadcastThatMayHideADivisorOfZero) {
  EXPECT_TRUE(stays(simplify_algebra, R"(graph (%x: int32[1], %other: int32[s0]) {
    %wide = broadcast(%x) shape=[s0]
    %y = div(%x, %wide)
    return %y
  })"));
}

TEST(SimplifyAlgebra, ShrinksAMaskExceptWhereItEnlargesTheBatch) {
  const auto before = R"(graph (%x: float32[1,3,4,8], %mask: float32[1,1,1,4]) {
    %full = broadcast(%mask) shape=[2,3,4,4]
    %y = attention(%x, %x, %x, %full)
    return %y
  })";
  EXPECT_TRUE(becomes(simplify_algebra, before, with(before, "[2,3,4,4]", "[2,1,1,4]")));

  const std::string zeros = with(before, "broadcast(%mask) shape=[2,3,4,4]", "constant float32[1,1,4,4] {0}");
  EXPECT_TRUE(becomes(simplify_algebra, zeros, with(zeros, ", %full", "")));
  EXPECT_TRUE(stays(simplify_algebra, with(zeros, "[1,1,4,4]", "[2,1,4,4]")));
}

}  // namespace
}  // namespace sprat::passes
