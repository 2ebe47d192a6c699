// The order and number of parts: free nodes, the runtime's nodes, regions and the size threshold.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/text.h"
#include "partition/scene.h"

namespace sprat::testing {
namespace {

TEST(Schedule, MakesOnePartOnOneBackEndAndNoneOfNoNodes) {
  EXPECT_EQ(Scene(sketch("a:x b:y c:a"), "cpu").units(), "cpu[a b c]");
  EXPECT_EQ(Scene(ir::parse("graph (%x: float32[4]) { return %x }")).units(), "");
}

TEST(Schedule, JoinsPiecesThatAreNotConnected) {
  EXPECT_EQ(Scene(sketch("a:x U:y b:U V:a")).refuses("npu", "U V").units(), "cpu[U] npu[a b] cpu[V]");
  EXPECT_EQ(Scene(sketch("U:x a:y V:a")).refuses("npu", "U V").units(), "npu[a] cpu[U V]");
}

TEST(Schedule, GivesEarlierBackEndsTheFewerParts) {
  const auto crossed = [](std::string_view backends) {
    return Scene(sketch("g1:x c1:g1 c2:y g2:c2 n:c1,g2"), backends)
        .refuses("npu", "g1 g2 c1 c2")
        .refuses("gpu", "c1 c2")
        .refuses("cpu", "g1 g2")
        .units();
  };
  EXPECT_EQ(crossed("npu gpu cpu"), "cpu[c2] gpu[g1 g2] cpu[c1] npu[n]");
  EXPECT_EQ(crossed("npu cpu gpu"), "gpu[g1] cpu[c1 c2] gpu[g2] npu[n]");
}

TEST(Schedule, OffersARefusedCompositeInPieces) {
  class NoComposites : public FakeBackend {
    using FakeBackend::FakeBackend;
    std::optional<std::string> refusal(const ir::Node& node) const override {
      return ir::is_composite(node.op()) || node.op() == ir::Op::erf ? std::optional("no") : std::nullopt;
    }
  };
  const ir::Graph graph = ir::parse("graph (%x: float32[4]) { %a = silu(%x) %b = gelu(%a) return %b }");
  const std::vector<std::shared_ptr<const backend::Backend>> backends = {
      std::make_shared<NoComposites>("npu"), std::make_shared<FakeBackend>("cpu")};
  const partition::Partition result = partition::partition(graph, backends);
  ASSERT_EQ(result.refusals.size(), 1U);
  EXPECT_EQ(node_name(*result.refusals[0].node), "b");
}

TEST(Schedule, MovesFreeNodesToTheirReadersIfFewerBytesCross) {
  Scene scene(ir::parse(R"(graph (%x: float32[64], %y: float32[64], %z: float32[64]) {
    %w = constant int8[64] {1}
    %weights = cast(%w)
    %z1 = neg(%z)
    %z2 = neg(%z1)
    %narrow = reduce(%x) axes=[0]
    %wide = broadcast(%narrow) shape=[64]
    %a = neg(%x)
    %U = neg(%a)
    %b = add(%U, %weights)
    %c = add(%b, %wide)
    %d = add(%c, %z2)
    return %d })"));
  EXPECT_EQ(scene.refuses("npu", "U").units(), "npu[narrow a] cpu[U] npu[weights z1 z2 wide b c d]");
}

TEST(Schedule, MovesAChainThatGainsOnlyAsAWhole) {
  Scene scene(sketch("f1:y f2:f1 f3:f2 a:x U:a b:U,f3"));
  EXPECT_EQ(scene.refuses("npu", "U").units(), "npu[a] cpu[U] npu[f1 f2 f3 b]");
}

TEST(Schedule, CountsATensorWithManyReadersOnceForEachPart) {
  // A reader that moves saves two crossings. The first to do so costs as much, since x and y then cross too.
  std::string readers;
  for (int i = 0; i < 10; ++i) readers += cat("r", i, ":x,y s", i, ":U,r", i, ' ');
  EXPECT_EQ(Scene(sketch("a:x,y U:a " + readers)).refuses("npu", "U").run().units.at(0).nodes.size(), 11U);
  EXPECT_EQ(Scene(sketch("a:x,y U:a b:U,x " + readers)).refuses("npu", "U").run().units.at(0).nodes.size(),
            1U);
}

constexpr std::string_view kBranch = R"(graph (%x: float32[4], %if: bool[]) {
  %a = neg(%x)
  %free = abs(%x)
  %y = branch(%if, %a) shapes=[[4]] graph (%v: float32[4]) {
    %p = neg(%v)
    %U = neg(%p)
    return %U
  } graph (%v: float32[4]) {
    %q = neg(%v)
    return %q
  }
  %b = neg(%y)
  %late = abs(%a)
  return %b, %free, %late })";

TEST(Regions, ArePartitionedToo) {
  Scene scene(ir::parse(kBranch));
  EXPECT_EQ(scene.refuses("npu", "U").pin("q", "cpu").units(),
            "npu[a free late] y{npu[p] cpu[U] | cpu[q]} npu[b]");
  EXPECT_EQ(scene.refusal("U", "npu"), "no kernel");
}

TEST(Regions, BreakAGroupThatSpansThem) {
  Scene scene(ir::parse(kBranch));
  EXPECT_EQ(scene.group("g", "b p q").units(), "npu[a free late] y{cpu[p] npu[U] | cpu[q]} cpu[b]");
  EXPECT_EQ(scene.broken_groups(), Names{"g on npu: "});
  EXPECT_THAT(scene.refusal("b", "npu"), ::testing::HasSubstr("branch's or loop's body"));
  EXPECT_EQ(scene.pin("p", "cpu").units(), "npu[a free late] y{cpu[p] npu[U] | cpu[q]} cpu[b]");
  EXPECT_EQ(scene.broken_groups(), Names{"g on cpu: "});
}

TEST(Regions, BetweenMembersAreReportedOnALoneBackEnd) {
  Scene scene(ir::parse(kBranch), "npu");
  EXPECT_EQ(scene.group("g", "a b").units(), "npu[a free late] y{npu[p U] | npu[q]} npu[b]");
  EXPECT_EQ(scene.broken_groups(), Names{"g on npu: a y b"});

  Scene needed(ir::parse(kBranch), "npu");
  EXPECT_THAT(needed.own_group("npu", "a b").refuses("npu", "b").error(),
              ::testing::HasSubstr(R"(neg "a" -> branch "y" -> neg "b"; and alone: no kernel)"));
}

TEST(Symbols, MakeNodesWaitForWhatBindsThem) {
  Scene scene(ir::parse(R"(graph (%n: int64[1], %m: int64[1], %x: float32[s0]) {
    %a = abs(%n)
    read_dims(%a) shape=[1] values=[s1] from Op "first"
    read_dims(%m) shape=[1] values=[s2] from Op "second"
    %count = iota() shape=[s1]
    %size = dims() shape=[1] values=[s1+s0]
    %b = abs(%size)
    %c = neg(%x)
    %known = dims() shape=[1] values=[s0]
    return %count, %b, %c, %known })"),
              "cpu");
  EXPECT_EQ(scene.units(), "known cpu[a c] first size second cpu[count b]");
}

TEST(Symbols, AreBoundByBranchesButNotAgainInsideThem) {
  Scene scene(ir::parse(R"(graph (%x: float32[s0], %if: bool[]) {
    %a = neg(%x)
    %y = branch(%if, %a) shapes=[[s1]] graph (%v: float32[s0]) {
      %inner = iota() shape=[s0]
      %z = cast(%inner)
      return %z
    } graph (%v: float32[s0]) {
      %twice = concat(%v, %v)
      return %twice
    }
    %count = iota() shape=[s1]
    %old = iota() shape=[s0]
    return %count, %old })"),
              "cpu");
  EXPECT_EQ(scene.units(), "cpu[a old] y{cpu[inner z] | cpu[twice]} cpu[count]");
}

TEST(Symbols, AsTensorsSplitNoPartAndBreakNoGroup) {
  Scene scene(ir::parse(R"(graph (%x: int64[s0]) {
    %a = neg(%x)
    %size = dims() shape=[1] values=[s0]
    %b = add(%a, %size)
    return %b })"));
  EXPECT_EQ(scene.group("g", "*").own_group("npu", "a size b").units(), "size npu[a b]");
}

Scene with_small_tail(std::string_view rows = "64") {
  Scene scene(ir::parse(cat("graph (%x: float32[", rows, R"(,64]) {
    %w = constant float32[64,64] {1}
    %big = matmul(%x, %w)
    %U = neg(%big)
    %small = neg(%U)
    %V = neg(%small)
    return %V })")));
  scene.refuses("npu", "U V").backend("npu").cost = {.per_call = 1000, .per_byte = 2};
  return scene;
}

TEST(SmallParts, GoToTheNextBackEnd) {
  for (const char* rows : {"64", "s0", "floor_div(s0, s0-64)"}) {
    Scene scene = with_small_tail(rows);
    EXPECT_EQ(scene.units(), "npu[big] cpu[U small V]");
    // 64 x 64 elements; 16 KiB in and as much out.
    EXPECT_EQ(scene.refusal("small", "npu"),
              "its part is too small to repay its transfers: it does 4096 operations, but the call and the "
              "32768 bytes that cross its edges cost as much as 66536");
    EXPECT_THAT(scene.backend("cpu").questions, ::testing::UnorderedElementsAre("U", "V", "small"));
  }
}

TEST(SmallParts, StayIfTheyJustRepayTheirCost) {
  Scene scene = with_small_tail();
  // The product does 2 * 64^3 operations, and its weights do not cross.
  scene.backend("npu").cost = {.per_call = 0, .per_byte = 16};
  EXPECT_EQ(scene.units(), "npu[big] cpu[U small V]");
  scene.backend("npu").cost.per_call = 1;
  EXPECT_EQ(scene.units(), "cpu[big U small V]");
}

TEST(SmallParts, StayIfTheyMust) {
  constexpr std::string_view kAll = "npu[big] cpu[U] npu[small] cpu[V]";
  EXPECT_EQ(with_small_tail().pin("small", "npu").units(), kAll);
  EXPECT_EQ(with_small_tail().exclude("small", "cpu").units(), kAll);
  Scene scene = with_small_tail();
  scene.placement.keep_small_parts = true;
  EXPECT_EQ(scene.units(), kAll);

  scene.placement.keep_small_parts = false;
  scene.backend("npu").cost.per_byte = 1000;
  EXPECT_EQ(scene.refuses("cpu", "small").units(), "cpu[big U] npu[small] cpu[V]");
}

}  // namespace
}  // namespace sprat::testing
