#include "passes/fold_constants.h"

#include <cstring>
#include "ir/builder.h"
#include "passes/examples.h"

namespace sprat::passes {
namespace {

TEST(FoldConstants, FoldsChainsSizesAndComposites) {
  EXPECT_TRUE(becomes(fold_constants, R"(graph (%x: float32[4]) {
    %size = dims() shape=[] values=[4]
    %count = cast(%size) to=float32
    %row = broadcast(%count) shape=[4]
    %quarters = softmax(%row)
    %y = mul(%x, %quarters)
    return %y
  })",
                      R"(graph (%x: float32[4]) {
    %quarters = constant float32[4] {0.25}
    %y = mul(%x, %quarters)
    return %y
  })"));
}

TEST(FoldConstants, KeepsIntegersThatNoDoubleHolds) {
  EXPECT_TRUE(becomes(fold_constants, R"(graph () {
    %big = constant int64[] {9007199254740993}
    %three = constant int64[] {3}
    %y = mul(%big, %three)
    return %y
  })",
                      "graph () { %y = constant int64[] {27021597764222979}  return %y }"));
}

TEST(FoldConstants, LeavesWhatDependsOnASymbol) {
  EXPECT_TRUE(stays(fold_constants, R"(graph (%x: float32[s0]) {
    %size = dims() shape=[1] values=[s0]
    %table = constant float32[8] random(1)
    %entry = slice(%table) starts=[s0] sizes=[1] steps=[1]
    return %size, %entry
  })"));
}

TEST(FoldConstants, LeavesFaultsForRunTime) {
  EXPECT_TRUE(stays(fold_constants, R"(graph () {
    %table = constant int32[2] {1, 0}
    %quotient = div(%table, %table)
    %index = constant int64[] {2}
    %entry = gather(%table, %index)
    return %quotient, %entry
  })"));
}

TEST(FoldConstants, LeavesWhatWouldGrowLargeOrTakeLong) {
  EXPECT_TRUE(stays(fold_constants, R"(graph () {
    %one = constant float32[] {1}
    %huge = broadcast(%one) shape=[100000,100000]
    %w = constant float32[512,512] {2}
    %slow = matmul(%w, %w)
    return %huge, %slow
  })"));
}

TEST(FoldConstants, StopsAChainOfDoublings) {
  ir::Graph graph;
  ir::Builder builder(graph, ir::Origin({"Concat", "twice"}));
  ir::Value* value = builder.constant(ir::Tensor::of<float>({1024}, std::vector<float>(1024)));
  for (int step = 0; step < 25; ++step) value = builder.add(ir::Op::concat, {value, value}, ir::AxisAttrs{});
  graph.add_output(value);
  fold_constants(graph);
  EXPECT_EQ(graph.nodes().size(), 15);  // Ten doublings of 4 KiB reach the limit of 4 MiB.
}

TEST(FoldConstants, LeavesATransposedWeightToItsProduct) {
  const auto before = R"(graph (%x: float32[1,2]) {
    %w = constant float32[3,2] {1, 2, 3, 4, 5, 6}
    %t = transpose(%w) perm=[1,0]
    %y = matmul(%x, %t)
    return %y
  })";
  EXPECT_TRUE(stays(fold_constants, before));
  EXPECT_TRUE(
      becomes(fold_constants, with(before, "return %y", "return %y, %t"), R"(graph (%x: float32[1,2]) {
    %t = constant float32[2,3] {1, 3, 5, 2, 4, 6}
    %y = matmul(%x, %t)
    return %y, %t
  })"));
}

TEST(FoldConstants, TakesRowsOfAnUnalignedTableWithoutCopyingIt) {
  constexpr int64_t kRows = 100;
  Memory memory(1 + kRows * sizeof(int32_t));
  for (int32_t row = 0; row < kRows; ++row)
    std::memcpy(memory.data() + 1 + row * sizeof row, &row, sizeof row);
  const auto storage = own(std::move(memory));
  ir::Graph graph;
  ir::Builder builder(graph, ir::Origin({"Gather", "rows"}));
  ir::Value* table = builder.constant({DType::i32, {kRows, 1}, storage, storage->bytes().subspan(1)});
  ir::Value* indices = builder.constant(ir::Tensor::of<int64_t>({2}, {7, -1}));
  graph.add_output(builder.add(ir::Op::gather, {table, indices}, ir::AxisAttrs{}));
  graph.add_output(builder.slice(table, 0, 40, 2, -3));

  const int64_t allocations = Memory::allocation_count();
  fold_constants(graph);
  EXPECT_EQ(Memory::allocation_count() - allocations, 2);
  ASSERT_TRUE(graph.nodes().empty());
  EXPECT_EQ(*graph.outputs()[0]->constant(), ir::Tensor::of<int32_t>({2, 1}, {7, 99}));
  EXPECT_EQ(*graph.outputs()[1]->constant(), ir::Tensor::of<int32_t>({2, 1}, {40, 37}));
}

}  // namespace
}  // namespace sprat::passes
