// Graphs on which a recursion would overflow the stack, and quadratic work would not end.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "base/text.h"
#include "partition/scene.h"

namespace sprat::testing {
namespace {

constexpr size_t kLarge = 100'000;

std::string numbered(size_t i) { return cat('n', i); }

/// Node i reads node `operand(i)`, or the input if that is not before it.
Scene large_scene(size_t count, const std::function<size_t(size_t)>& operand) {
  std::string text;
  for (size_t i = 0; i < count; ++i)
    text += cat(numbered(i), ':', operand(i) < i ? numbered(operand(i)) : "x", ' ');
  return Scene(sketch(text));
}

Scene long_chain(size_t count) {
  return large_scene(count, [](size_t i) { return i - 1; });
}

void tie_nodes(Scene& scene, size_t a, size_t b) {
  scene.backend("npu").own_groups.push_back({{numbered(a), numbered(b)}});
}

TEST(LargeGraphs, AlternatingSupport) {
  Scene scene = long_chain(kLarge);
  for (size_t i = 0; i < kLarge; i += 2) scene.refuses("npu", numbered(i));
  EXPECT_EQ(scene.run().units.size(), kLarge);
}

TEST(LargeGraphs, InterleavedGroupsOnAHugeFanOut) {
  // Node 0 feeds the first half, and each of those feeds one of the second half.
  constexpr size_t kHalf = kLarge / 2;
  Scene scene = large_scene(kLarge, [](size_t i) { return i <= kHalf ? 0 : i - kHalf; });
  scene.refuses("npu", "n0");
  for (size_t i = 1; i + 1 < kHalf; ++i) tie_nodes(scene, i + 1, kHalf + i);
  const partition::Partition& result = scene.run();
  EXPECT_EQ(result.units.size(), 2U);
  EXPECT_EQ(result.refusals.size(), 1U);
}

TEST(LargeGraphs, NestedBrokenGroups) {
  constexpr size_t kCount = kLarge / 5 + 1;
  Scene scene = long_chain(kCount);
  scene.refuses("npu", numbered(kCount / 2));
  for (size_t i = 0; i < kCount / 2; ++i) tie_nodes(scene, i, kCount - 1 - i);
  const partition::Partition& result = scene.run();
  EXPECT_EQ(result.units.size(), 1U);
  ASSERT_EQ(result.broken_groups.size(), kCount / 2);
  size_t steps = 0;
  for (const partition::BrokenGroup& group : result.broken_groups) steps += group.path.size();
  EXPECT_LT(steps, 2'000'000U);
  EXPECT_THAT(result.broken_groups[0].reason, ::testing::HasSubstr(R"( -> ... -> Op "n10000" -> ... -> )"));
  EXPECT_LT(result.broken_groups[0].reason.size(), 300U);
}

// Of each five nodes, the first is grouped with the second of the next five, so all lie on one cycle. The
// last two form a group that harms nobody.
Scene overlapping_groups(size_t fives) {
  Scene scene = long_chain(5 * fives + 2);
  for (size_t i = 0; i < 5 * fives; i += 5) {
    tie_nodes(scene, i, i + 6);
    tie_nodes(scene, i + 3, i + 4);
  }
  return scene;
}

TEST(LargeGraphs, ManyBrokenGroupsInOneTangle) {
  constexpr size_t kFives = kLarge / 25;
  Scene scene = overlapping_groups(kFives);
  for (size_t i = 0; i < kFives; ++i) scene.refuses("npu", numbered(5 * i + 2));
  const partition::Partition& result = scene.run();
  ASSERT_EQ(result.broken_groups.size(), kFives);
  for (const partition::BrokenGroup& group : result.broken_groups) ASSERT_EQ(group.path.size(), 7U);
}

TEST(LargeGraphs, GroupsThatBreakEachOtherInTurn) {
  constexpr size_t kFives = kLarge / 25;
  Scene scene = overlapping_groups(kFives);
  const partition::Partition& result = scene.refuses("npu", "n2").run();
  EXPECT_EQ(result.broken_groups.size(), kFives);
  EXPECT_EQ(result.refusals.size(), 2 * kFives + 1);
  EXPECT_THAT(result.broken_groups.back().reason, ::testing::HasSubstr("too many groups"));
}

}  // namespace
}  // namespace sprat::testing
