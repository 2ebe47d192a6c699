// The operators that move and index elements.
#include "host/one_node.h"

namespace sprat::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kTwoByThree = "int32[2,3] {1, 2, 3, 4, 5, 6}";

TEST(Movement, ReshapesAndBroadcasts) {
  EXPECT_TRUE(gives("reshape shape=[3,1,2]", {kTwoByThree}, "int32[3,1,2] {1, 2, 3, 4, 5, 6}"));
  EXPECT_TRUE(
      gives("broadcast shape=[2,2,2]", {"int8[1,2,1] {1, 2}"}, "int8[2,2,2] {1, 1, 2, 2, 1, 1, 2, 2}"));
  EXPECT_TRUE(gives("broadcast shape=[3]", {"float64[] {7}"}, "float64[3] {7, 7, 7}"));
  EXPECT_TRUE(gives("iota shape=[3]", {}, "int64[3] {0, 1, 2}"));
}

TEST(Movement, TransposesElementsOfEveryWidth) {
  for (const char* dtype : {"uint8", "float16", "float32", "int64"}) {
    EXPECT_TRUE(gives("transpose perm=[2,0,1]",
                      {cat(dtype, "[2,2,3] {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}")},
                      cat(dtype, "[3,2,2] {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}")));
  }
}

TEST(Movement, TransposesMoreRowsThanOneStrip) {
  const ir::Tensor x = random_tensor(DType::f32, {131, 3}, 1);
  std::vector<float> expected;
  for (int column = 0; column < 3; ++column) {
    for (int row = 0; row < 131; ++row) expected.push_back(x.elements<float>()[row * 3 + column]);
  }
  EXPECT_TRUE(identical(compute("transpose perm=[1,0]", {x}), ir::Tensor::of({3, 131}, expected)));
}

TEST(Movement, SlicesInBothDirections) {
  EXPECT_TRUE(
      gives("slice starts=[1,2] sizes=[2,2] steps=[-1,-2]", {kTwoByThree}, "int32[2,2] {6, 4, 3, 1}"));
  EXPECT_TRUE(gives("slice starts=[1,1] sizes=[1,2] steps=[4611686018427387904,1]", {kTwoByThree},
                    "int32[1,2] {5, 6}"));
}

TEST(Movement, ConcatenatesPastEmptyOperands) {
  EXPECT_TRUE(gives("concat axis=1", {"int32[2,1] {8, 9}", "int32[2,0] {}", kTwoByThree},
                    "int32[2,4] {8, 1, 2, 3, 9, 4, 5, 6}"));
}

TEST(Movement, PadsAsNumPyDoes) {
  const Literals row = {"int32[3] {1, 2, 3}", "int32[] {9}"};
  EXPECT_TRUE(gives("pad before=[5] after=[1]", row, "int32[9] {9, 9, 9, 9, 9, 1, 2, 3, 9}"));
  EXPECT_TRUE(gives("pad before=[5] after=[1] mode=edge", row, "int32[9] {1, 1, 1, 1, 1, 1, 2, 3, 3}"));
  EXPECT_TRUE(gives("pad before=[5] after=[1] mode=wrap", row, "int32[9] {2, 3, 1, 2, 3, 1, 2, 3, 1}"));
  EXPECT_TRUE(gives("pad before=[5] after=[1] mode=reflect", row, "int32[9] {2, 1, 2, 3, 2, 1, 2, 3, 2}"));
  EXPECT_TRUE(gives("pad before=[1,0] after=[0,1] mode=reflect", {kTwoByThree, row[1]},
                    "int32[3,4] {4, 5, 6, 5, 1, 2, 3, 2, 4, 5, 6, 5}"));
  EXPECT_TRUE(gives("pad before=[1] after=[1]", {"int32[0] {}", row[1]}, "int32[2] {9, 9}"));
}

TEST(Indexing, Gathers) {
  EXPECT_TRUE(gives("gather axis=1", {kTwoByThree, "int32[1,2] {-1, 0}"}, "int32[2,1,2] {3, 1, 6, 4}"));
  EXPECT_TRUE(gives("gather", {kTwoByThree, "int64[] {1}"}, "int32[3] {4, 5, 6}"));
  EXPECT_TRUE(
      gives("gather_elements axis=1", {kTwoByThree, "int64[2,2] {2, 0, -2, 1}"}, "int32[2,2] {3, 1, 5, 5}"));
  EXPECT_TRUE(gives("gather_elements", {kTwoByThree, "int64[3,2] {1, 0, 0, 1, 1, 1}"},
                    "int32[3,2] {4, 2, 1, 5, 4, 5}"));
  EXPECT_TRUE(gives("gather_nd", {kTwoByThree, "int64[2,2] {1, -1, 0, 1}"}, "int32[2] {6, 2}"));
  EXPECT_TRUE(gives("gather_nd", {kTwoByThree, "int64[1,1] {1}"}, "int32[1,3] {4, 5, 6}"));
  EXPECT_TRUE(
      gives("gather_nd axis=1", {kTwoByThree, "int64[2,2,1] {2, 1, 0, 0}"}, "int32[2,2] {3, 2, 4, 4}"));
}

TEST(Indexing, ScattersInOrder) {
  const Literals twice = {kTwoByThree, "int64[2,2] {0, 0, -1, 1}", "int32[2,2] {10, 20, 30, 2}"};
  EXPECT_TRUE(gives("scatter_elements axis=1", twice, "int32[2,3] {20, 2, 3, 4, 2, 30}"));
  EXPECT_TRUE(gives("scatter_elements axis=1 mode=add", twice, "int32[2,3] {31, 2, 3, 4, 7, 36}"));
  EXPECT_TRUE(gives("scatter_elements axis=1 mode=mul", twice, "int32[2,3] {200, 2, 3, 4, 10, 180}"));
  EXPECT_TRUE(gives("scatter_elements axis=1 mode=min", twice, "int32[2,3] {1, 2, 3, 4, 2, 6}"));
  EXPECT_TRUE(gives("scatter_elements axis=1 mode=max", twice, "int32[2,3] {20, 2, 3, 4, 5, 30}"));
  EXPECT_TRUE(gives("scatter_nd", {kTwoByThree, "int64[1,2] {1, 0}", "int32[1] {9}"},
                    "int32[2,3] {1, 2, 3, 9, 5, 6}"));
  EXPECT_TRUE(gives("scatter_nd mode=add", {kTwoByThree, "int64[2,1] {1, 1}", kTwoByThree},
                    "int32[2,3] {1, 2, 3, 9, 12, 15}"));
}

TEST(Indexing, AnIndexOutOfRangeIsAFault) {
  for (const char* index : {"2", "-3", "-9223372036854775808"}) {
    const auto fault = HasSubstr(cat("the index ", index, " is out of range for axis 0, of size 2"));
    const std::string indices = cat("int64[1,1] {", index, "}");
    for (const char* op : {"gather", "gather_elements", "gather_nd"}) {
      EXPECT_THAT(fault_of(op, {kTwoByThree, indices}), fault);
    }
    EXPECT_THAT(fault_of("scatter_elements", {kTwoByThree, indices, "int32[1,1] {0}"}), fault);
    EXPECT_THAT(fault_of("scatter_nd", {kTwoByThree, indices, "int32[1,3] {0}"}), fault);
  }
}

}  // namespace
}  // namespace sprat::testing
