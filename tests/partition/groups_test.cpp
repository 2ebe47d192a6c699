#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "partition/scene.h"

namespace sprat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

TEST(Groups, HoldInTheUsualTraps) {
  struct Case {
    const char* name;
    const char* graph;
    const char* refused;
    Names groups;
    const char* units;
    size_t broken = 0;
  };
  const std::vector<Case> cases = {
      {"one quantised input feeds two linear layers",
       "s:x q:x,s dq:q,s l1:dq U:w l2:dq,U",
       "U",
       {"s q dq l1", "s q dq l2"},
       "cpu[U] npu[s q dq l1 l2]"},
      {"the second of those layers waits for the first",
       "s:x q:x,s dq:q,s l1:dq U:l1 l2:dq,U z:l2",
       "U",
       {"s q dq l1", "s q dq l2"},
       "cpu[s q dq l1 U l2] npu[z]",
       1},
      {"a skip connection", "a:x b:a c:b y:a,c U:y", "U", {"a y"}, "npu[a b c y] cpu[U]"},
      {"a skip over an unsupported node", "a:x U:a d:a c:U y:d,c", "U", {"d y"}, "npu[a] cpu[U] npu[d c y]"},
      {"branches that rejoin after an unsupported node",
       "a:x l:a r:a U:r m:l y:m,U",
       "U",
       {"l m y"},
       "npu[a r] cpu[U] npu[l m y]"},
      {"two results added into a third",
       "p:x U:p a1:x a2:a1 b1:U b2:b1 c1:a2,b2 c2:c1",
       "U",
       {"a1 a2", "b1 b2", "a2 c1 c2"},
       "npu[p] cpu[U] npu[a1 a2 b1 b2 c1 c2]"},
      {"two chains on one input",
       "a1:x b1:x a2:a1 U:a2 b2:b1,U",
       "U",
       {"a1 a2", "b1 b2"},
       "npu[a1 a2] cpu[U] npu[b1 b2]"},
      {"interleaved cross-attention keys and values",
       "dq:memory k1:dq v1:dq q1:x s1:q1,k1 U1:s1 k2:dq o1:U1,v1 v2:dq s2:o1,k2 U2:s2 o2:U2,v2",
       "U1 U2",
       {"dq k1", "dq v1", "dq k2", "dq v2"},
       "npu[dq k1 v1 q1 s1 k2 v2] cpu[U1] npu[o1 s2] cpu[U2] npu[o2]"},
      {"parts that could wait on each other",
       "b:x c:x U:c V:b d:U e:c,V",
       "U V",
       {"c e"},
       "npu[b] cpu[V] npu[c e] cpu[U] npu[d]"},
      {"groups that wait on each other",
       "b:x c:x U:c V:b d:U e:c,V",
       "U V",
       {"c e", "b d"},
       "cpu[c U] npu[b d] cpu[V e]",
       1},
      {"groups that wait on each other directly",
       "b:x c:x d:c e:b U:d,e",
       "U",
       {"c e", "b d"},
       "npu[b c d e] cpu[U]"},
  };
  for (const Case& one : cases) {
    for (const bool users : {false, true}) {
      SCOPED_TRACE(cat(one.name, users ? ", as the user's groups" : ", as the back end's"));
      Scene scene(sketch(one.graph));
      scene.refuses("npu", one.refused);
      for (const std::string& group : one.groups)
        users ? scene.group("g", group) : scene.own_group("npu", group);
      EXPECT_EQ(scene.units(), one.units);
      EXPECT_EQ(scene.broken_groups().size(), one.broken);
    }
  }
}

TEST(Groups, AreReportedWithThePathThatBreaksThem) {
  Scene scene(sketch("a:x b:a U:b y:a,U"));
  scene.refuses("npu", "U").group("skip", "a y");
  EXPECT_EQ(scene.units(), "cpu[a] npu[b] cpu[U y]");
  EXPECT_THAT(scene.broken_groups(), ElementsAre("skip on npu: a b U y"));
  EXPECT_EQ(scene.refusal("y", "npu"),
            R"(the group "skip" cannot be one part, as a path leaves it and comes back through Op "U", )"
            R"(which runs elsewhere: Op "a" -> Op "b" -> Op "U" -> Op "y")");
  EXPECT_EQ(scene.refusal("U", "npu"), "no kernel");
}

TEST(Groups, ThatWaitOnEachOtherLoseTheSmaller) {
  Scene scene(sketch("b:x c:x U:c V:b d:U e:c,V f:e"));
  scene.refuses("npu", "U V").own_group("npu", "c e f").own_group("npu", "b d");
  EXPECT_EQ(scene.units(), "cpu[b V] npu[c e f] cpu[U d]");
  EXPECT_THAT(scene.broken_groups(), ElementsAre(R"(Op "b" on npu: b V e c U d)"));
  EXPECT_THAT(scene.refusal("d", "npu"),
              ::testing::EndsWith(R"(Op "b" -> Op "V" -> Op "e", grouped with Op "c" -> Op "U" -> Op "d")"));
}

TEST(Groups, LoseTheOneThatWaitsOnSeveral) {
  Scene scene(sketch("h1:x a1:x b1:x U:h1 a2:U b2:U V:a1 W:b1 h2:V,W h3:h2"));
  scene.refuses("npu", "U V W").group("h", "h?").group("a", "a?").group("b", "b?");
  EXPECT_EQ(scene.units(), "cpu[h1 U] npu[a1 b1 a2 b2] cpu[V W h2 h3]");
}

TEST(Groups, ThatAreRefusedBreakOthersInTurn) {
  Scene scene(sketch("a:x U:a c:x b:U,c d:b"));
  scene.refuses("npu", "U").group("first", "a b").group("second", "c d").run();
  EXPECT_THAT(scene.broken_groups(), ElementsAre("first on npu: a U b", "second on npu: c b d"));
}

TEST(Groups, OfABackEndAreJudgedByItsVerdictAndBindOnlyThere) {
  Scene scene(sketch("dq:x op:dq q:op dq2:q op2:dq2 q2:op2"), "npu gpu cpu");
  scene.refuses("npu", "dq op q").own_group("npu", "dq op q").own_group("npu", "dq2 op2 q2", "no such scale");
  EXPECT_EQ(scene.refuses("gpu", "q2").units(), "npu[dq op q] gpu[dq2 op2] cpu[q2]");
  EXPECT_EQ(scene.refusal("op2", "npu"), "no such scale");
  EXPECT_THAT(scene.backend("npu").questions, IsEmpty());
  EXPECT_THAT(scene.backend("gpu").questions, UnorderedElementsAre("dq2", "op2", "q2"));
  EXPECT_THAT(scene.backend("cpu").questions, ElementsAre("q2"));
}

TEST(Groups, OfTheUserBindOnEachBackEndInTurn) {
  Scene scene(sketch("a:x b:a c:b d:c"), "npu gpu cpu");
  EXPECT_EQ(scene.refuses("npu", "a").group("g", "a b c").units(), "gpu[a b c] npu[d]");
  EXPECT_EQ(scene.refusal("c", "npu"), R"(the group "g" stays out for Op "a": no kernel)");
  EXPECT_THAT(scene.backend("npu").questions, UnorderedElementsAre("a", "d"));
  EXPECT_EQ(scene.refuses("gpu", "c").units(), "cpu[a b c] npu[d]");
  EXPECT_THAT(scene.broken_groups(), IsEmpty());
}

TEST(Groups, OnTwoBackEndsDoNotWaitOnEachOther) {
  Scene scene(sketch("a:x b:x c:b d:a"), "npu gpu cpu");
  scene.refuses("npu", "b d").own_group("npu", "a c").own_group("gpu", "b d");
  EXPECT_EQ(scene.units(), "cpu[b] npu[a c] cpu[d]");
  EXPECT_THAT(scene.broken_groups(), ElementsAre(R"(Op "b" on gpu: b c a d)"));
}

TEST(Groups, OfTheFallbackAreDissolvedIfAMemberHasGone) {
  Scene scene(sketch("dq:x op:dq q:op"));
  EXPECT_EQ(scene.refuses("npu", "op q").own_group("cpu", "dq op q").units(), "npu[dq] cpu[op q]");
  EXPECT_THAT(scene.broken_groups(), ElementsAre(R"(Op "dq" on cpu: )"));
  EXPECT_EQ(scene.refuses("cpu", "op").error(),
            R"(unsupported: Op "op": no back end runs its neg (npu: no kernel; cpu: the group of Op "dq" )"
            R"(cannot be one part, as Op "dq" runs on npu; and alone: no kernel))");
}

TEST(Groups, FailWithTheirPathIfNoOtherBackEndTakesAMember) {
  Scene scene(sketch("a:x U:a y:U"));
  scene.refuses("npu", "U").refuses("cpu", "y").own_group("npu", "a y");
  EXPECT_THAT(scene.error(), ::testing::EndsWith(R"(Op "a" -> Op "U" -> Op "y"; cpu: no kernel))"));
}

TEST(Groups, ThatArePinnedAndBrokenKeepTheBackEndsOwnWhole) {
  Scene scene(sketch("a:x dq:x U:a op:dq,U"));
  scene.refuses("npu", "U dq op").own_group("npu", "dq op").group("g", "a op").pin("a", "npu");
  EXPECT_EQ(scene.units(), "npu[a] cpu[U] npu[dq op]");
  EXPECT_THAT(scene.broken_groups(), ElementsAre("g on npu: a U op"));
}

}  // namespace
}  // namespace sprat::testing
