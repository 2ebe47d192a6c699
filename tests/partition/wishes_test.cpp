#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "harness/errors.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "partition/fences.h"
#include "partition/name_index.h"
#include "partition/scene.h"

namespace sprat::testing {
namespace {

std::string matches_of(const Names& names, const std::string& pattern) {
  const partition::NameIndex index(names);
  Names found;
  const std::string error = error_of([&] {
    for (const size_t i : index.matches({pattern, "here"})) found.emplace_back(index.names()[i]);
  });
  return found.empty() ? error : join(found, " ");
}

TEST(Patterns, MatchAnExactNameOrElseAsGlobs) {
  const Names names = {"/l1/conv", "/l1/relu", "/l10/conv", "/l2/conv", "/l2/conv", "a*", "ab", "é1", "[x]"};
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"/l2/conv", "/l2/conv"},
      {"a*", "a*"},
      {"a**", "a* ab"},
      {"/l?/conv", "/l1/conv /l2/conv"},
      {"*1*v", "/l1/conv /l10/conv"},
      {"?1", "é1"},
      {"[?]*", "[x]"},
      {"/l1/cnov",
       R"(invalid_argument: here: no node of the model is named "/l1/cnov"; did you mean "/l1/conv"?)"},
      {"l10/conv",
       R"(invalid_argument: here: no node of the model is named "l10/conv"; did you mean "/l10/conv"?)"},
      {"a",
       R"(invalid_argument: here: no node of the model is named "a"; `sprat inspect --nodes` lists the names)"},
      {"*pool",
       R"(invalid_argument: here: no node of the model matches "*pool"; `sprat inspect --nodes` lists the names)"},
  };
  for (const auto& [pattern, expected] : cases) EXPECT_EQ(matches_of(names, pattern), expected);
}

TEST(Patterns, WithManyStarsDoNotBacktrackForEver) {
  std::string pattern;
  for (int i = 0; i < 100; ++i) pattern += "*a";
  EXPECT_THAT(matches_of({std::string(1000, 'a')}, pattern + "*b"), ::testing::HasSubstr("no node"));
}

TEST(Wishes, PinAndExcludeNodes) {
  Scene scene(sketch("a:x b:a c:b d:c"), "npu gpu cpu");
  EXPECT_EQ(scene.pin("b", "cpu").exclude("c", "npu").units(), "npu[a] cpu[b] gpu[c] npu[d]");
  EXPECT_EQ(scene.refusal("b", "gpu"), "pinned to cpu by line 1");
  EXPECT_EQ(scene.refusal("c", "npu"), "excluded by line 2");
  EXPECT_EQ(scene.backend("npu").questions, (Names{"a", "d"}));
}

TEST(Wishes, TakeGroupsAlong) {
  const auto chain = [] { return Scene(sketch("a:x b:a c:b d:c"), "npu gpu cpu"); };
  EXPECT_EQ(chain().group("g", "a b").group("h", "b c").pin("a", "cpu").units(), "cpu[a b c] npu[d]");
  EXPECT_EQ(chain().own_group("gpu", "a b").group("g", "b c").pin("a", "gpu").units(), "gpu[a b c] npu[d]");
  EXPECT_EQ(chain().own_group("npu", "a b").pin("a", "cpu").units(), "cpu[a] gpu[b] npu[c d]");
  EXPECT_EQ(chain().group("g", "a b").exclude("b", "npu").units(), "gpu[a b] npu[c d]");
}

TEST(Wishes, BindAGroupOnTheFallbackOnlyIfItIsPinnedThere) {
  Scene scene(sketch("a:x b:a c:b"));
  EXPECT_EQ(scene.group("g", "a c").exclude("a", "npu").units(), "cpu[a] npu[b] cpu[c]");
  EXPECT_EQ(scene.broken_groups(), Names{});
  EXPECT_EQ(scene.pin("a", "cpu").units(), "cpu[a] npu[b] cpu[c]");
  EXPECT_EQ(scene.broken_groups(), Names{"g on cpu: a b c"});
}

TEST(Wishes, ThatCannotBeMetNameTheirPlaces) {
  const auto pair = [](std::string_view backends = "npu cpu") { return Scene(sketch("a:x b:a"), backends); };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {pair().pin("a", "gpu").error(),
       R"(invalid_argument: line 1: "gpu" is not among the back ends in use, which are npu, cpu)"},
      {pair().pin("*", "npu").pin("b", "cpu").error(),
       R"(invalid_argument: line 2: "b" is pinned to cpu, but it is pinned to npu (line 1); )"
       "drop one of the two rules"},
      {pair().pin("a", "npu").exclude("a", "npu").error(),
       R"(invalid_argument: line 1: "a" is pinned to npu, but it is excluded from npu (line 2); )"
       "drop one of the two rules"},
      {pair().group("g", "a b").pin("a", "npu").exclude("b", "npu").error(),
       R"(invalid_argument: line 2: "a" is pinned to npu, but "b", which is in one group with it, is )"
       "excluded from npu (line 3); drop one of the two rules"},
      {pair().own_group("npu", "a b").pin("a", "npu").pin("b", "cpu").error(),
       R"(invalid_argument: line 1: Op "a" is pinned to npu, but Op "b", which is in one group with it, is )"
       "pinned to cpu (line 2); drop one of the two rules"},
      {pair().refuses("npu", "b").group("g", "a b").pin("a", "npu").error(),
       R"(unsupported: line 2: the pin puts Op "b" on npu, which does not run its neg (no kernel); )"
       "drop or narrow the pin"},
      {pair("npu").refuses("npu", "b").group("g", "a b").error(),
       R"(unsupported: Op "b": no back end runs its neg (npu: no kernel); add "cpu" to the back ends)"},
      {pair("npu").exclude("a", "npu").error(),
       R"(unsupported: Op "a": no back end runs its neg (npu: excluded by line 1))"},
      {pair().refuses("npu", "a").refuses("cpu", "a").error(),
       R"(unsupported: Op "a": no back end runs its neg (npu: no kernel; cpu: no kernel))"},
  };
  for (const auto& [error, expected] : cases) EXPECT_EQ(error, expected);
}

TEST(Wishes, ReachAFusedNodeThroughAnyOfItsSources) {
  const auto fused = [] {
    return Scene(ir::parse(R"(graph (%x: float32[4]) {
      %y = neg(%x) from Op "a", Op "b", Op "c"
      return %y })"),
                 "npu gpu cpu");
  };
  EXPECT_EQ(fused().exclude("b", "npu").exclude("c", "gpu").units(), "cpu[a]");
  EXPECT_EQ(fused().pin("c", "cpu").pin("b", "gpu").exclude("a", "gpu").units(), "gpu[a]");
}

std::string canonical(const ir::Graph& graph) {
  ir::verify(graph);
  return ir::print(graph, {.canonical = true});
}

TEST(Fences, StandBetweenNodesThatArePlacedDifferently) {
  Scene scene(ir::parse(R"(graph (%x: float32[4], %if: bool[]) {
    %two = constant float32[] {2}
    %twin = mul(%x, %two)
    %a = mul(%x, %two)
    %b = add(%a, %x)
    %c = add(%b, %twin)
    %y = branch(%if, %b) shapes=[[4]] graph (%v: float32[4]) {
      %d = neg(%v)
      return %d
    } graph (%v: float32[4]) { return %v }
    return %c, %y })"));
  const std::string plain = canonical(scene.graph);
  partition::add_fences(scene.graph, scene.group("g", "a b").wishes());
  EXPECT_EQ(canonical(scene.graph), plain);

  partition::add_fences(scene.graph, scene.pin("a", "cpu").exclude("d", "npu").wishes());
  EXPECT_EQ(canonical(scene.graph), canonical(ir::parse(R"(graph (%x: float32[4], %if: bool[]) {
    %two = constant float32[] {2}
    %twin = mul(%x, %two)
    %in = fence(%x) side=1
    %a = mul(%in, %two)
    %b = add(%a, %in)
    %out = fence(%b)
    %c = add(%out, %twin)
    %y = branch(%if, %b) shapes=[[4]] graph (%v: float32[4]) {
      %inner = fence(%v) side=1
      %d = neg(%inner)
      return %d
    } graph (%v: float32[4]) { return %v }
    return %c, %y })")));

  partition::remove_fences(scene.graph);
  EXPECT_EQ(canonical(scene.graph), plain);
}

}  // namespace
}  // namespace sprat::testing
