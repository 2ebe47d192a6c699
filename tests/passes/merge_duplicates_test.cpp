#include "passes/merge_duplicates.h"

#include "ir/text.h"
#include "passes/examples.h"

namespace sprat::passes {
namespace {

TEST(MergeDuplicates, MergesTwinsThroughEqualConstantsAndSwappedOperands) {
  EXPECT_TRUE(becomes(merge_duplicates, R"(graph (%x: float32[3]) {
    %two = constant float32[] {2}
    %also_two = constant float32[] {2}
    %a = mul(%x, %two)
    %b = mul(%also_two, %x)
    %c = exp(%a)
    %d = exp(%b)
    return %c, %d, %x
  })",
                      R"(graph (%x: float32[3]) {
    %two = constant float32[] {2}
    %a = mul(%x, %two)
    %c = exp(%a)
    return %c, %c, %x
  })"));
}

TEST(MergeDuplicates, TellsApartOrderAttributesAndSignedZeros) {
  EXPECT_TRUE(stays(merge_duplicates, R"(graph (%x: float32[3], %y: float32[3]) {
    %a = sub(%x, %y)
    %b = sub(%y, %x)
    %c = clamp(%x) low=0
    %d = clamp(%x) high=0
    %zero = constant float32[] {0}
    %minus_zero = constant float32[] {-0}
    %e = div(%x, %zero)
    %f = div(%x, %minus_zero)
    return %a, %b, %c, %d, %e, %f
  })"));
}

TEST(MergeDuplicates, DoesNotReadLargeConstants) {
  EXPECT_TRUE(stays(merge_duplicates, R"(graph (%x: float32[4096]) {
    %v = constant float32[4096] {3}
    %w = constant float32[4096] {3}
    %a = mul(%x, %v)
    %b = mul(%x, %w)
    return %a, %b
  })"));
}

TEST(MergeDuplicates, TellsApartBranchesThatDifferOnlyInside) {
  EXPECT_TRUE(stays(merge_duplicates, R"(graph (%x: float32[3], %c: bool[]) {
    %y = branch(%c, %x) shapes=[[3]]
      graph (%a: float32[3]) { %b = abs(%a)  return %b } graph (%a: float32[3]) { return %a }
    %z = branch(%c, %x) shapes=[[3]]
      graph (%a: float32[3]) { %b = neg(%a)  return %b } graph (%a: float32[3]) { return %a }
    return %y, %z
  })"));
}

TEST(MergeDuplicates, TheSurvivorStandsForBoth) {
  ir::Graph graph = ir::parse("graph (%x: float32[3]) { %a = exp(%x)  %b = exp(%x)  return %a, %b }");
  merge_duplicates(graph);
  EXPECT_EQ(graph.nodes().at(0)->origin.sources().size(), 2);
}

}  // namespace
}  // namespace sprat::passes
