#include <array>

#include "harness/interpret.h"
#include "runtime/fixture.h"

namespace sprat::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// Holds the runtime and the tests' interpreter to the same results, worked out by hand.
class Flow : public Spied {
 public:
  explicit Flow(std::string_view text) : Spied(text), graph_(ir::parse(text)) {}

  ::testing::AssertionResult both_give(std::initializer_list<std::string> inputs,
                                       std::initializer_list<std::string> outputs) {
    auto interpreted = identical(interpret(graph_, literals(inputs)), literals(outputs));
    if (!interpreted) return interpreted << " (in the interpreter)";
    return gives(inputs, outputs);
  }

 private:
  ir::Graph graph_;
};

// The length is the count, by a detour that puts %early and %size in the first stage.
constexpr std::string_view kRepeat = R"(graph (%x: int64[1], %count: int64[1]) {
  require at_most(s0, 100000) "{} is above {}" from Expand "repeat"
  %early = neg(%x)
  %size = abs(%early)
  %more = add(%count, %size)
  %length = sub(%more, %size)
  read_dims(%length) shape=[1] values=[s0] from Expand "repeat"
  %wide = broadcast(%early) shape=[s0]
  %sum = reduce(%wide) axes=[0]
  return %size, %sum
})";

TEST(ReadDims, ValuesOutliveTheStageThoughTheArenaMoves) {
  Flow model(kRepeat);
  EXPECT_TRUE(model.both_give({"int64[1] {3}", "int64[1] {90000}"}, {"int64[1] {3}", "int64[1] {-270000}"}));
  EXPECT_TRUE(model.both_give({"int64[1] {-4}", "int64[1] {0}"}, {"int64[1] {4}", "int64[1] {0}"}));
  EXPECT_EQ(model.backend.seen.binds, 3) << "the first stage does not depend on the count";
}

TEST(ReadDims, SizesFromTheDataAreChecked) {
  Flow model(kRepeat);
  EXPECT_THAT(model.error_for({"int64[1] {3}", "int64[1] {-1}"}),
              StartsWith(R"(invalid_input: Expand "repeat": it is given the negative size -1)"));
  EXPECT_THAT(model.error_for({"int64[1] {3}", "int64[1] {100001}"}), HasSubstr("100001 is above 100000"));
}

TEST(Branch, BindsTheSizeOfWhicheverRegionRuns) {
  Flow model(R"(graph (%twice: bool[], %x: int32[s0]) {
    %y, %tag = branch(%twice, %x) shapes=[[s1], []] graph (%a: int32[s0]) {
      %both = concat(%a, %a)
      %one = constant int32[] {1}
      return %both, %one
    } graph (%a: int32[s0]) {
      %two = constant int32[] {2}
      return %a, %two
    }
    %z = mul(%y, %tag)
    return %z, %y
  })");
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(model.both_give({"bool[] {1}", "int32[2] {3, 4}"},
                                {"int32[4] {3, 4, 3, 4}", "int32[4] {3, 4, 3, 4}"}));
    EXPECT_TRUE(model.both_give({"bool[] {0}", "int32[2] {3, 4}"}, {"int32[2] {6, 8}", "int32[2] {3, 4}"}));
  }
}

TEST(Branch, OnlyTheRegionThatRunsIsChecked) {
  Flow model(R"(graph (%first: bool[], %x: int32[s0], %z: int32[s1]) {
    %y = branch(%first, %x, %z) shapes=[[s0]] from If "choose" graph (%a: int32[s0], %b: int32[s1]) {
      require equal(s1, 1) "the size is {}, not {}"
      return %a
    } graph (%a: int32[s0], %b: int32[s1]) {
      return %b
    }
    return %y
  })");
  EXPECT_TRUE(model.both_give({"bool[] {0}", "int32[2] {1}", "int32[2] {5}"}, {"int32[2] {5}"}));
  EXPECT_THAT(model.error_for({"bool[] {1}", "int32[2] {1}", "int32[2] {5}"}),
              HasSubstr("the size is 2, not 1"));
  EXPECT_THAT(model.error_for({"bool[] {0}", "int32[2] {1}", "int32[1] {5}"}),
              StartsWith(R"(invalid_input: If "choose": a value has the shape [1] where [2] is needed)"));
}

// Counts Fibonacci numbers until one reaches the limit.
constexpr std::string_view kFibonacci = R"(graph (%most: int64[], %start: bool[], %limit: int64[]) {
  %zero = constant int64[] {0}
  %one = constant int64[] {1}
  %a, %b, %all = loop(%most, %start, %zero, %one, %limit) shapes=[[], [], [s0]] carried=2
  graph (%i: int64[], %p: int64[], %q: int64[], %top: int64[]) {
    %next = add(%p, %q)
    %more = less(%next, %top)
    return %more, %q, %next, %q
  }
  return %a, %b, %all
})";

TEST(Loop, EndsAtItsCountOrItsCondition) {
  Flow model(kFibonacci);
  EXPECT_TRUE(model.both_give({"int64[] {99}", "bool[] {1}", "int64[] {10}"},
                              {"int64[] {8}", "int64[] {13}", "int64[6] {1, 1, 2, 3, 5, 8}"}));
  EXPECT_TRUE(model.both_give({"int64[] {3}", "bool[] {1}", "int64[] {10}"},
                              {"int64[] {2}", "int64[] {3}", "int64[3] {1, 1, 2}"}));
  for (const auto& [most, start] : {std::pair("int64[] {5}", "bool[] {0}"), {"int64[] {-1}", "bool[] {1}"}}) {
    EXPECT_TRUE(
        model.both_give({most, start, "int64[] {10}"}, {"int64[] {0}", "int64[] {1}", "int64[0] {}"}));
  }
  EXPECT_EQ(model.backend.seen.binds, 1);
}

TEST(Loop, AProfileSumsTheIterations) {
  Flow model(R"(graph (%most: int64[], %x: float32[2,2]) {
    %yes = constant bool[] {1}
    %y = loop(%most, %yes, %x) shapes=[[2,2]] carried=1 graph (%i: int64[], %m: float32[2,2]) {
      %on = constant bool[] {1}
      %square = matmul(%m, %m)
      return %on, %square
    }
    return %y
  })");
  const Tensors inputs = literals({"int64[] {5}", "float32[2,2] {0}"});
  KeptOutputs outputs(1);
  runtime::Profile profile;
  model.session.run(std::array{view_of(inputs[0]), view_of(inputs[1])}, outputs, &profile);
  ASSERT_EQ(profile.steps().size(), 1);
  EXPECT_EQ(profile.steps()[0].info.kernel, "matmul");
  EXPECT_EQ(profile.steps()[0].info.flops, 5 * 16);
}

TEST(Loop, MaySwapItsValuesAndCarryItsCounter) {
  Flow model(R"(graph (%most: int64[], %x: int64[], %y: int64[]) {
    %yes = constant bool[] {1}
    %a, %b, %c, %old = loop(%most, %yes, %x, %y, %x) shapes=[[], [], [], [s0]] carried=3
    graph (%i: int64[], %p: int64[], %q: int64[], %before: int64[]) {
      %on = constant bool[] {1}
      return %on, %q, %p, %i, %before
    }
    return %a, %b, %c, %old
  })");
  EXPECT_TRUE(model.both_give({"int64[] {3}", "int64[] {7}", "int64[] {8}"},
                              {"int64[] {8}", "int64[] {7}", "int64[] {2}", "int64[3] {7, 0, 1}"}));
}

std::string doubling_loop(std::string_view body_size, std::string_view item) {
  return cat(R"(graph (%most: int64[], %x: int32[s0]) {
    %yes = constant bool[] {1}
    %y, %items = loop(%most, %yes, %x) shapes=[[s2], [s3,s4]] carried=1 from Loop "grow"
    graph (%i: int64[], %v: int32[)",
             body_size, R"(]) {
      %on = constant bool[] {1}
      %longer = concat(%v, %v)
      %sum = reduce(%longer) axes=[0]
      return %on, %longer, )",
             item, R"(
    }
    return %y, %items
  })");
}

TEST(Loop, ACarriedValueMayChangeItsSize) {
  Flow model(doubling_loop("s1", "%sum"));
  EXPECT_TRUE(model.both_give({"int64[] {2}", "int32[2] {1, 2}"},
                              {"int32[8] {1, 2, 1, 2, 1, 2, 1, 2}", "int32[2,1] {6, 12}"}));
  EXPECT_TRUE(model.both_give({"int64[] {0}", "int32[1] {5}"}, {"int32[1] {5}", "int32[0,0] {}"}));
}

TEST(Loop, SizesThatMustNotChangeAreChecked) {
  Flow fixed(doubling_loop("s0", "%sum"));
  EXPECT_THAT(fixed.error_for({"int64[] {2}", "int32[2] {1}"}),
              StartsWith(R"(invalid_input: Loop "grow": a value has the shape [4] where [2] is needed)"));
  Flow ragged(doubling_loop("s1", "%longer"));
  EXPECT_EQ(ragged.error_for({"int64[] {2}", "int32[2] {1}"}),
            R"(invalid_input: Loop "grow": iteration 1 gives the shape [8], )"
            "which cannot be stacked on the earlier ones' [4]");
}

TEST(Loop, AFailedRunLeavesNothingBehind) {
  Flow model(doubling_loop("s1", "%longer"));
  const auto fail_once = [&] {
    EXPECT_THAT(model.error_for({"int64[] {2}", "int32[2] {1}"}), HasSubstr("stacked"));
  };
  fail_once();
  const int64_t bytes = model.session.arena_bytes();
  for (int round = 0; round < 20; ++round) fail_once();
  EXPECT_EQ(model.session.arena_bytes(), bytes);
  EXPECT_TRUE(model.both_give({"int64[] {1}", "int32[1] {5}"}, {"int32[2] {5}", "int32[1,2] {5}"}));
}

TEST(Loop, NestsAndTakesNoMoreMemoryForMoreIterations) {
  // Sums the numbers below each number below `most`.
  Flow model(R"(graph (%most: int64[]) {
    %yes = constant bool[] {1}
    %zero = constant int64[] {0}
    %total = loop(%most, %yes, %zero) shapes=[[]] carried=1 graph (%i: int64[], %outer: int64[]) {
      %on = constant bool[] {1}
      %sum = loop(%i, %on, %outer) shapes=[[]] carried=1 graph (%j: int64[], %inner: int64[]) {
        %go = constant bool[] {1}
        %more = add(%inner, %j)
        return %go, %more
      }
      return %on, %sum
    }
    return %total
  })");
  EXPECT_TRUE(model.both_give({"int64[] {5}"}, {"int64[] {10}"}));
  const int64_t bytes = model.session.arena_bytes();
  EXPECT_TRUE(model.both_give({"int64[] {50}"}, {"int64[] {19600}"}));
  EXPECT_EQ(model.session.arena_bytes(), bytes);
}

}  // namespace
}  // namespace sprat::testing
