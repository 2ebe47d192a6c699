#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "host/evaluate.h"
#include "host/one_node.h"

namespace sprat::testing {
namespace {

using ::testing::HasSubstr;

TEST(Elementwise, RoundsAndTakesSigns) {
  const Literals x = {"float32[7] {-2.5, -0.5, 0, 0.5, 1.5, inf, nan}"};
  EXPECT_TRUE(gives("round", x, "float32[7] {-2, -0.0, 0, 0, 2, inf, nan}"));
  EXPECT_TRUE(gives("floor", x, "float32[7] {-3, -1, 0, 0, 1, inf, nan}"));
  EXPECT_TRUE(gives("ceil", x, "float32[7] {-2, -0.0, 0, 1, 2, inf, nan}"));
  EXPECT_TRUE(gives("sign", x, "float32[7] {-1, -1, 0, 1, 1, 1, nan}"));
  EXPECT_TRUE(gives("neg", x, "float32[7] {2.5, 0.5, -0.0, -0.5, -1.5, -inf, nan}"));
  EXPECT_TRUE(gives("abs", x, "float32[7] {2.5, 0.5, 0, 0.5, 1.5, inf, nan}"));
  EXPECT_TRUE(gives("clamp low=-1 high=1", x, "float32[7] {-1, -0.5, 0, 0.5, 1, 1, nan}"));
  EXPECT_TRUE(gives("is_nan", x, "bool[7] {0, 0, 0, 0, 0, 0, 1}"));
  EXPECT_TRUE(gives("sign", {"uint64[2] {0, 18446744073709551615}"}, "uint64[2] {0, 1}"));
}

TEST(Elementwise, RealFunctionsMatchTheTables) {
  const auto at_half = [](std::string_view op) {
    return compute(op, {literal("float64[] {0.5}")}).number_at(0);
  };
  EXPECT_NEAR(at_half("sqrt"), 0.7071067811865476, 1e-15);
  EXPECT_NEAR(at_half("exp"), 1.6487212707001282, 1e-15);
  EXPECT_NEAR(at_half("log"), -0.6931471805599453, 1e-15);
  EXPECT_NEAR(at_half("sin"), 0.479425538604203, 1e-15);
  EXPECT_NEAR(at_half("cos"), 0.8775825618903728, 1e-15);
  EXPECT_NEAR(at_half("tanh"), 0.46211715726000974, 1e-15);
  EXPECT_NEAR(at_half("erf"), 0.5204998778130465, 1e-15);
  EXPECT_NEAR(at_half("sigmoid"), 0.6224593312018546, 1e-15);
  EXPECT_TRUE(gives("sigmoid", {"float32[4] {-inf, -1000, 1000, inf}"}, "float32[4] {0, 0, 1, 1}"));
  EXPECT_TRUE(gives("log", {"float32[2] {0, -1}"}, "float32[2] {-inf, nan}"));
}

TEST(Elementwise, Float32ArithmeticIsTheProcessorsForAnyBits) {
  constexpr int64_t kCount = 20000;
  std::mt19937 random(1);
  std::vector<float> a(kCount);
  std::vector<float> b(kCount);
  for (int64_t i = 0; i < kCount; ++i) {
    const auto bits = static_cast<uint32_t>(random());
    a[i] = std::bit_cast<float>(bits);
    // Every other pair is of like magnitude, so that sums round.
    b[i] = std::bit_cast<float>(static_cast<uint32_t>(i % 2 ? random() : bits ^ (random() & 0x83ffffff)));
  }
  const auto check = [&](std::string_view op, size_t operands, float (*native)(float, float)) {
    std::vector<float> expected(kCount);
    std::transform(a.begin(), a.end(), b.begin(), expected.begin(), native);
    std::vector tensors = {ir::Tensor::of({kCount}, a)};
    if (operands == 2) tensors.push_back(ir::Tensor::of({kCount}, b));
    EXPECT_TRUE(identical(compute(op, tensors), ir::Tensor::of({kCount}, expected))) << op;
  };
  check("add", 2, [](float x, float y) { return x + y; });
  check("sub", 2, [](float x, float y) { return x - y; });
  check("mul", 2, [](float x, float y) { return x * y; });
  check("div", 2, [](float x, float y) { return x / y; });
  check("sqrt", 1, [](float x, float) { return std::sqrt(x); });
}

TEST(Elementwise, HalvesRoundToTheirOwnPrecision) {
  EXPECT_TRUE(gives("add", {"float16[3] {2048, 2048, 65504}", "float16[3] {1, 3, 16}"},
                    "float16[3] {2048, 2052, inf}"));
  EXPECT_TRUE(gives("add", {"bfloat16[2] {256, 256}", "bfloat16[2] {1, 3}"}, "bfloat16[2] {256, 260}"));
}

TEST(Elementwise, IntegersWrapAround) {
  const std::string least = "int64[] {-9223372036854775808}";
  EXPECT_TRUE(gives("add", {"int8[2] {127, -128}", "int8[2] {1, -1}"}, "int8[2] {-128, 127}"));
  EXPECT_TRUE(gives("sub", {"uint8[] {1}", "uint8[] {2}"}, "uint8[] {255}"));
  EXPECT_TRUE(gives("mul", {"uint32[] {4294967295}", "uint32[] {4294967295}"}, "uint32[] {1}"));
  EXPECT_TRUE(gives("add", {"int64[] {9223372036854775807}", "int64[] {1}"}, least));
  EXPECT_TRUE(gives("neg", {least}, least));
  EXPECT_TRUE(gives("abs", {least}, least));
  EXPECT_TRUE(gives("div", {least, "int64[] {-1}"}, least));
  EXPECT_TRUE(gives("trunc_mod", {least, "int64[] {-1}"}, "int64[] {0}"));
  EXPECT_TRUE(gives("floor_mod", {least, "int64[] {-1}"}, "int64[] {0}"));
  EXPECT_TRUE(gives("div", {"int32[] {-2147483648}", "int32[] {-1}"}, "int32[] {-2147483648}"));
}

TEST(Elementwise, SixtyFourBitIntegersAreExact) {
  const Literals neighbours = {"int64[] {9007199254740992}", "int64[] {9007199254740993}"};
  EXPECT_TRUE(gives("equal", neighbours, "bool[] {0}"));
  EXPECT_TRUE(gives("max", neighbours, neighbours[1]));
  EXPECT_TRUE(gives("pow", {"int64[] {3}", "int64[] {39}"}, "int64[] {4052555153018976267}"));
  const Literals above_signed = {"uint64[] {18446744073709551615}", "uint64[] {2}"};
  EXPECT_TRUE(gives("less", above_signed, "bool[] {0}"));
  EXPECT_TRUE(gives("div", above_signed, "uint64[] {9223372036854775807}"));
  EXPECT_TRUE(gives("div", {above_signed[1], above_signed[0]}, "uint64[] {0}"));
}

TEST(Elementwise, QuotientsTruncateAndRemaindersFollowTheirRule) {
  const Literals integers = {"int32[4] {7, -7, 7, -7}", "int32[4] {3, 3, -3, -3}"};
  EXPECT_TRUE(gives("div", integers, "int32[4] {2, -2, -2, 2}"));
  EXPECT_TRUE(gives("trunc_mod", integers, "int32[4] {1, -1, 1, -1}"));
  EXPECT_TRUE(gives("floor_mod", integers, "int32[4] {1, 2, -2, -1}"));
  const Literals floats = {"float32[4] {5.5, -5.5, 4, 1}", "float32[4] {-2, 2, -2, 0}"};
  EXPECT_TRUE(gives("trunc_mod", floats, "float32[4] {1.5, -1.5, 0, nan}"));
  EXPECT_TRUE(gives("floor_mod", floats, "float32[4] {-0.5, 0.5, -0.0, nan}"));
  EXPECT_TRUE(gives("pow", {"int32[5] {2, 1, -1, -1, 0}", "int32[5] {-1, -5, -3, -2, 0}"},
                    "int32[5] {0, 1, -1, 1, 1}"));
  EXPECT_TRUE(
      gives("pow", {"float32[3] {-2, -2, 4}", "float32[3] {3, 0.5, -0.5}"}, "float32[3] {-8, nan, 0.5}"));
}

TEST(Elementwise, AnIntegerDividedByZeroIsAFault) {
  for (const char* op : {"div", "trunc_mod", "floor_mod"}) {
    EXPECT_THAT(fault_of(op, {"uint8[2] {1}", "uint8[2] {1, 0}"}),
                HasSubstr("an integer is divided by zero"));
  }
  EXPECT_THAT(fault_of("pow", {"int32[] {0}", "int32[] {-1}"}), HasSubstr("divided by zero"));
}

TEST(Elementwise, NanSpreadsThroughMinimaAndFailsComparisons) {
  const Literals x = {"float32[4] {1, nan, 3, 2}", "float32[4] {2, 0, nan, 2}"};
  EXPECT_TRUE(gives("min", x, "float32[4] {1, nan, nan, 2}"));
  EXPECT_TRUE(gives("max", x, "float32[4] {2, nan, nan, 2}"));
  EXPECT_TRUE(gives("equal", x, "bool[4] {0, 0, 0, 1}"));
  EXPECT_TRUE(gives("less", x, "bool[4] {1, 0, 0, 0}"));
  EXPECT_TRUE(gives("less_equal", x, "bool[4] {1, 0, 0, 1}"));
}

TEST(Elementwise, LogicAndSelection) {
  const Literals x = {"bool[4] {0, 0, 1, 1}", "bool[4] {0, 1, 0, 1}"};
  EXPECT_TRUE(gives("logical_and", x, "bool[4] {0, 0, 0, 1}"));
  EXPECT_TRUE(gives("logical_or", x, "bool[4] {0, 1, 1, 1}"));
  EXPECT_TRUE(gives("logical_xor", x, "bool[4] {0, 1, 1, 0}"));
  EXPECT_TRUE(gives("logical_not", {x[0]}, "bool[4] {1, 1, 0, 0}"));
  EXPECT_TRUE(gives("select", {"bool[2,1] {1, 0}", "int64[1,2] {9007199254740993, 2}", "int64[] {-1}"},
                    "int64[2,2] {9007199254740993, 2, -1, -1}"));
}

TEST(Elementwise, Broadcasts) {
  EXPECT_TRUE(gives("sub", {"int16[2,1,2] {10, 20, 30, 40}", "int16[1,3,1] {1, 2, 3}"},
                    "int16[2,3,2] {9, 19, 8, 18, 7, 17, 29, 39, 28, 38, 27, 37}"));
  EXPECT_TRUE(gives("div", {"int32[0,2] {}", "int32[] {0}"}, "int32[0,2] {}"));
}

TEST(Cast, FloatsTruncateAndSaturate) {
  const Literals x = {"float32[7] {-1.9, 1.9, 300, 1e30, -inf, nan, -0.0}"};
  EXPECT_TRUE(gives("cast to=int8", x, "int8[7] {-1, 1, 127, 127, -128, 0, 0}"));
  EXPECT_TRUE(gives("cast to=uint64", x, "uint64[7] {0, 1, 300, 18446744073709551615, 0, 0, 0}"));
  EXPECT_TRUE(
      gives("cast to=int64", x, "int64[7] {-1, 1, 300, 9223372036854775807, -9223372036854775808, 0, 0}"));
  EXPECT_TRUE(gives("cast to=bool", x, "bool[7] {1, 1, 1, 1, 1, 1, 0}"));
  EXPECT_TRUE(gives("cast to=int32", {"float32[] {2147483648}"}, "int32[] {2147483647}"));
}

TEST(Cast, IntegersWrapAndRoundOnce) {
  EXPECT_TRUE(gives("cast to=uint8", {"int32[2] {-1, 256}"}, "uint8[2] {255, 0}"));
  EXPECT_TRUE(gives("cast to=bool", {"int32[2] {0, 256}"}, "bool[2] {0, 1}"));
  // 2^60 + 2^36 + 1 is just above a tie, which rounding to double first would lose.
  EXPECT_TRUE(gives("cast to=float32", {"int64[] {1152921573326323713}"}, "float32[] {1152921642045800448}"));
}

TEST(Cast, EveryPairOfTypesKeepsZeroAndOne) {
  for (int from = 0; from <= static_cast<int>(DType::boolean); ++from) {
    for (int to = 0; to <= static_cast<int>(DType::boolean); ++to) {
      const auto zero_one = [](int dtype) { return cat(static_cast<DType>(dtype), "[2] {0, 1}"); };
      EXPECT_TRUE(gives(cat("cast to=", static_cast<DType>(to)), {zero_one(from)}, zero_one(to)));
    }
  }
}

TEST(Fold, ReadsConstantsAtAnyAlignmentAndAnyByteAsABoolean) {
  const std::array<double, 2> values = {1.5, -2};
  Memory memory(1 + sizeof(values));
  memory.data()[0] = std::byte{2};
  std::memcpy(memory.data() + 1, values.data(), sizeof(values));
  const auto storage = own(std::move(memory));
  const ir::Tensor doubles(DType::f64, {2}, storage, storage->bytes().subspan(1));
  const ir::Tensor flag(DType::boolean, {}, storage, storage->bytes().first(1));

  EXPECT_TRUE(identical(host::fold(ir::Op::neg, {}, std::array{doubles}, doubles.type()),
                        literal("float64[2] {-1.5, 2}")));
  EXPECT_TRUE(identical(compute("cast to=int32", {flag}), literal("int32[] {1}")));
}

}  // namespace
}  // namespace sprat::testing
