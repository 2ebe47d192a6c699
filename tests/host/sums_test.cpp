// The operators that combine many elements into one.
#include "host/one_node.h"

namespace sprat::testing {
namespace {

constexpr const char* kSixFloats = "float32[2,3] {1, 2, 3, 4, 5, 6}";

TEST(Reduce, CombinesAlongAnyAxes) {
  EXPECT_TRUE(gives("reduce axes=[0]", {kSixFloats}, "float32[1,3] {5, 7, 9}"));
  EXPECT_TRUE(gives("reduce kind=mean axes=[1]", {kSixFloats}, "float32[2,1] {2, 5}"));
  EXPECT_TRUE(gives("reduce kind=product axes=[0,1]", {kSixFloats}, "float32[1,1] {720}"));
  EXPECT_TRUE(gives("reduce axes=[0,2]", {"int32[2,2,2] {1, 2, 3, 4, 5, 6, 7, 8}"}, "int32[1,2,1] {14, 22}"));
  EXPECT_TRUE(gives("reduce kind=mean axes=[0]", {"int32[2] {-3, 0}"}, "int32[1] {-1}"));
  EXPECT_TRUE(gives("reduce kind=min axes=[1]", {"float32[2,2] {nan, 1, 2, 3}"}, "float32[2,1] {nan, 2}"));
  EXPECT_TRUE(gives("reduce kind=max axes=[1]", {"int8[2,2] {-9, -7, 2, 1}"}, "int8[2,1] {-7, 2}"));
}

TEST(Reduce, SumsInDouble) {
  EXPECT_TRUE(gives("reduce axes=[0]", {"float32[3] {1e8, 1, -1e8}"}, "float32[1] {1}"));
  EXPECT_TRUE(gives("reduce axes=[0]", {"float16[4100] {1}"}, "float16[1] {4100}"));
}

TEST(Reduce, GivesTheIdentityForNoElements) {
  EXPECT_TRUE(gives("reduce axes=[1]", {"float32[2,0] {}"}, "float32[2,1] {0, 0}"));
  EXPECT_TRUE(gives("reduce kind=product axes=[0]", {"int8[0] {}"}, "int8[1] {1}"));
  EXPECT_TRUE(gives("reduce kind=mean axes=[0]", {"float32[0] {}"}, "float32[1] {nan}"));
  EXPECT_TRUE(gives("reduce kind=mean axes=[0]", {"int32[0] {}"}, "int32[1] {0}"));
  EXPECT_TRUE(gives("reduce kind=max axes=[0]", {"float16[0] {}"}, "float16[1] {-inf}"));
  EXPECT_TRUE(gives("reduce kind=min axes=[0]", {"int16[0] {}"}, "int16[1] {32767}"));
  EXPECT_TRUE(gives("reduce kind=max axes=[0]", {"bool[0] {}"}, "bool[1] {0}"));
}

TEST(ArgReduce, SettlesTiesAndNanAsNumPyDoes) {
  const Literals x = {"float32[2,4] {1, 3, 3, 1, 0, nan, 9, nan}"};
  EXPECT_TRUE(gives("arg_reduce axis=1", x, "int64[2,1] {1, 1}"));
  EXPECT_TRUE(gives("arg_reduce axis=1 last_of_equals=true", x, "int64[2,1] {2, 3}"));
  EXPECT_TRUE(gives("arg_reduce axis=1 smallest=true", x, "int64[2,1] {0, 1}"));
  EXPECT_TRUE(gives("arg_reduce axis=0", x, "int64[1,4] {0, 1, 1, 1}"));
  EXPECT_TRUE(gives("arg_reduce last_of_equals=true", {"uint8[600] {5}"}, "int64[1] {599}"));
}

TEST(Cumsum, RunsEitherWay) {
  EXPECT_TRUE(gives("cumsum axis=0", {kSixFloats}, "float32[2,3] {1, 2, 3, 5, 7, 9}"));
  EXPECT_TRUE(gives("cumsum axis=1 exclusive=true", {kSixFloats}, "float32[2,3] {0, 1, 3, 0, 4, 9}"));
  EXPECT_TRUE(gives("cumsum axis=1 reverse=true", {kSixFloats}, "float32[2,3] {6, 5, 3, 15, 11, 6}"));
  EXPECT_TRUE(identical(compute("cumsum exclusive=true", {literal("int64[600] {1}")}),
                        compute("iota shape=[600]", {})));
}

TEST(MatMul, MultipliesAndBroadcastsBatches) {
  EXPECT_TRUE(
      gives("matmul", {kSixFloats, "float32[3,2] {1, 2, 3, 4, 5, 6}"}, "float32[2,2] {22, 28, 49, 64}"));
  EXPECT_TRUE(gives("matmul transpose_b=true", {kSixFloats, kSixFloats}, "float32[2,2] {14, 32, 32, 77}"));
  EXPECT_TRUE(gives("matmul", {"int32[2,1,1,2] {1, 2, 3, 4}", "int32[2,2] {1, 10, 100, 1000}"},
                    "int32[2,1,1,2] {201, 2010, 403, 4030}"));
  EXPECT_TRUE(gives("matmul", {"int32[2,1,1,2] {1, 2, 3, 4}", "int32[1,2,2,1] {1, 10, 100, 1000}"},
                    "int32[2,2,1,1] {21, 2100, 43, 4300}"));
  EXPECT_TRUE(gives("matmul", {"float32[1,0] {}", "float32[0,2] {}"}, "float32[1,2] {0, 0}"));
  EXPECT_TRUE(gives("matmul", {"int64[1,1] {4611686018427387905}", "int64[1,300] {4}"}, "int64[1,300] {4}"));
}

TEST(Conv, SlidesWithStridesDilationsAndPadding) {
  const Literals row = {"float32[1,1,5] {1, 2, 3, 4, 5}", "float32[1,1,2] {1, 10}"};
  EXPECT_TRUE(
      gives("conv strides=[1] dilations=[1] before=[0] after=[0]", row, "float32[1,1,4] {21, 32, 43, 54}"));
  EXPECT_TRUE(
      gives("conv strides=[2] dilations=[3] before=[2] after=[1]", row, "float32[1,1,3] {20, 41, 3}"));
  EXPECT_TRUE(
      gives("conv strides=[3] dilations=[1] before=[3] after=[3]", row, "float32[1,1,4] {0, 21, 54, 0}"));
  EXPECT_TRUE(gives(
      "conv strides=[1,1] dilations=[1,1] before=[1,0] after=[0,0]",
      {"float32[1,1,2,3] {1, 2, 3, 4, 5, 6}", "float32[1,1,2,2] {1, 10, 100, 1000}", "float32[1] {0.5}"},
      "float32[1,1,2,2] {2100.5, 3200.5, 5421.5, 6532.5}"));
}

TEST(Conv, KeepsGroupsApartInEitherLayout) {
  const std::string conv = "conv strides=[1] dilations=[1] before=[0] after=[0] groups=2";
  const std::string weight = "float32[2,2,1] {1, 10, 100, 1000}";
  EXPECT_TRUE(gives(conv, {"float32[1,4,2] {1, 2, 3, 4, 5, 6, 7, 8}", weight},
                    "float32[1,2,2] {31, 42, 7500, 8600}"));
  EXPECT_TRUE(gives(conv + " channels_last=true", {"float32[1,2,4] {1, 3, 5, 7, 2, 4, 6, 8}", weight},
                    "float32[1,2,2] {31, 7500, 42, 8600}"));
}

TEST(Conv, OfOnePixelIsAMatrixProduct) {
  const ir::Tensor x = random_tensor(DType::f32, {2, 5}, 1);
  const ir::Tensor weight = random_tensor(DType::f32, {300, 5}, 2);
  EXPECT_TRUE(close(compute("conv strides=[1] dilations=[1] before=[0] after=[0]",
                            {x.reshaped({2, 5, 1}), weight.reshaped({300, 5, 1})}),
                    compute("matmul transpose_b=true", {x, weight}).reshaped({2, 300, 1})));
}

TEST(Pool, PaddingNeverWinsAndNanAlwaysDoes) {
  const std::string pool = "pool window=[2] strides=[1] dilations=[1] before=[1] after=[1]";
  EXPECT_TRUE(gives(pool, {"float32[1,1,3] {-3, -2, nan}"}, "float32[1,1,4] {-3, -2, nan, nan}"));
  EXPECT_TRUE(gives(pool + " channels_last=true", {"int8[1,2,2] {-3, 5, -2, 4}"},
                    "int8[1,3,2] {-3, 5, -2, 5, -2, 4}"));
  EXPECT_TRUE(gives("pool window=[2,2] strides=[1,1] dilations=[1,2] before=[0,0] after=[0,0]",
                    {"float32[1,1,2,4] {1, 9, 2, 3, 4, 5, 6, 7}"}, "float32[1,1,1,2] {6, 9}"));
}

TEST(Pool, AveragesCountPaddingButNotTheOverhang) {
  const std::string pool = "pool kind=average window=[3] strides=[2] dilations=[1] before=[1] after=[0]";
  const Literals x = {"float32[1,1,5] {3, 6, 9, 12, 15}"};
  EXPECT_TRUE(gives(pool, x, "float32[1,1,2] {4.5, 9}"));
  EXPECT_TRUE(gives(pool + " count_padding=true ceil_mode=true", x, "float32[1,1,3] {3, 9, 13.5}"));
}

}  // namespace
}  // namespace sprat::testing
