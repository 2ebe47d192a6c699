#include <array>
#include <set>

#include "runtime/fixture.h"
#include "runtime/stage_plan.h"
#include "runtime/survey.h"

namespace sprat::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view kSumOfSquares = R"(graph (%x: float32[s0]) {
  %squares = mul(%x, %x)
  %sum = reduce(%squares) axes=[0]
  return %sum
})";

bool sums_ones(Spied& model, int64_t count) {
  return model.gives({cat("float32[", count, "] {1}")}, {cat("float32[1] {", count, "}")});
}

TEST(Session, AModelThatReadsItsSizesIsStillOnePart) {
  Spied model(R"(graph (%x: int64[s0]) {
    %sum = reduce(%x) axes=[0]
    %count = dims() shape=[1] values=[s0]
    %mean = div(%sum, %count)
    %sizes = dims() shape=[2] values=[2*s0, 7]
    return %mean, %sizes
  })");
  EXPECT_THAT(model.backend.seen.parts, ElementsAre("reduce div"));
  EXPECT_TRUE(model.gives({"int64[3] {1, 2, 9}"}, {"int64[1] {4}", "int64[2] {6, 7}"}));
  EXPECT_TRUE(model.gives({"int64[2] {1, 9}"}, {"int64[1] {5}", "int64[2] {4, 7}"}));
}

TEST(Session, ThePartReadsAndWritesTheCallersMemory) {
  Spied model(kSumOfSquares);
  const ir::Tensor x = literal("float32[2] {3, 4}");
  KeptOutputs outputs(1);
  model.session.run(std::array{view_of(x)}, outputs);
  EXPECT_THAT(model.backend.seen.inputs, ElementsAre(x.bytes().data()));
  EXPECT_THAT(model.backend.seen.outputs, ElementsAre(outputs.address(0)));
  EXPECT_TRUE(identical(outputs.tensors(), literals({"float32[1] {25}"})));
}

TEST(Session, OutputsMayBeInputsConstantsOrTwins) {
  Spied model(R"(graph (%x: int32[s0], %unused: bool[]) {
    %c = constant int32[] {5}
    %y = add(%x, %c)
    return %y, %x, %c, %y, %x
  })");
  for (const auto& [x, y] :
       {std::pair("int32[2] {1, 2}", "int32[2] {6, 7}"), {"int32[0] {}", "int32[0] {}"}}) {
    EXPECT_TRUE(model.gives({x, "bool[] {1}"}, {y, x, "int32[] {5}", y, x}));
  }
}

TEST(Session, ANewShapeBindsButNeverCompiles) {
  Spied model(kSumOfSquares);
  for (const int64_t count : {3, 5, 3, 0, 5, 5}) EXPECT_TRUE(sums_ones(model, count));
  EXPECT_EQ(model.backend.seen.compiles, 1);
  EXPECT_EQ(model.backend.seen.binds, 3);
}

TEST(Session, KeepsOnlyThePlansThatItUsedLast) {
  Spied model(kSumOfSquares);
  for (int64_t count = 1; count <= 100; ++count) {
    EXPECT_TRUE(sums_ones(model, count));
    EXPECT_TRUE(sums_ones(model, 1));
  }
  EXPECT_EQ(model.backend.seen.binds, 100);
  EXPECT_EQ(model.backend.seen.bound_now, runtime::PlanCache::kCapacity);
  EXPECT_TRUE(sums_ones(model, 2));
  EXPECT_EQ(model.backend.seen.binds, 101);
}

TEST(Session, TheArenaOnlyGrowsAndSeldom) {
  Spied model(kSumOfSquares);
  EXPECT_TRUE(sums_ones(model, 1024));
  EXPECT_EQ(model.session.arena_bytes(), 4096);
  EXPECT_TRUE(sums_ones(model, 1));
  EXPECT_EQ(model.session.arena_bytes(), 4096);

  std::set<int64_t> sizes;
  for (int64_t count = 1025; count <= 2048; count += 16) {
    EXPECT_TRUE(sums_ones(model, count));
    sizes.insert(model.session.arena_bytes());
  }
  EXPECT_EQ(sizes.size(), 2);
}

TEST(Session, AFailedRequirementNamesTheNodeAndTheInputs) {
  Spied model(R"(graph (%a: float32[s0], %b: float32[s1]) {
    %y = add(%a, %b) from Add "residual"
    return %y
  })");
  EXPECT_THAT(model.error_for({"float32[2] {1}", "float32[3] {1}"}),
              AllOf(StartsWith(R"(invalid_input: Add "residual": the operands have sizes 2 and 3)"),
                    EndsWith(R"(; the inputs are "a" float32[2], "b" float32[3])")));
  EXPECT_EQ(model.backend.seen.binds, 0);
  EXPECT_TRUE(model.gives({"float32[1] {1}", "float32[2] {1, 2}"}, {"float32[2] {2, 3}"}));
}

TEST(Session, SizesOfOneSymbolMustAgree) {
  Spied model("graph (%a: float32[s0], %b: float32[s0]) { %y = add(%a, %b) return %y }");
  EXPECT_THAT(model.error_for({"float32[9] {1}", "float32[2] {1}"}),
              StartsWith(R"(invalid_input: input "b": it has the shape [2] where [9] is needed)"));
}

TEST(Session, AFaultInTheDataNamesTheNodeAndDoesNoHarm) {
  Spied model(R"(graph (%ids: int64[1]) {
    %table = constant int32[2] {10, 20}
    %y = gather(%table, %ids) from Gather "embed"
    return %y
  })");
  EXPECT_THAT(model.error_for({"int64[1] {2}"}),
              StartsWith(R"(invalid_input: Gather "embed": the index 2 is out)"));
  EXPECT_TRUE(model.gives({"int64[1] {1}"}, {"int32[1] {20}"}));
}

TEST(Session, RefusesWhatCannotFitBeforeAskingForIt) {
  const std::string wide = R"(graph (%x: float32[s0]) {
    %one = constant float32[] {1}
    %wide = broadcast(%one) shape=[s0, 1000000000000] from Expand "wide"
    %sum = reduce(%wide) axes=[0,1]
    return )";
  Spied as_output(wide + "%wide }");
  EXPECT_THAT(as_output.error_for({"float32[100] {0}"}),
              StartsWith(R"(out_of_memory: Expand "wide": cannot allocate)"));
  Spied in_workspace(wide + "%sum }");
  EXPECT_THAT(in_workspace.error_for({"float32[100] {0}"}),
              AllOf(StartsWith("out_of_memory: cannot allocate"), HasSubstr(R"("x" float32[100])")));
  EXPECT_TRUE(in_workspace.gives({"float32[0] {}"}, {"float32[1,1] {0}"}));
}

TEST(Session, AnUnknownMethodListsTheKnown) {
  Spied model(kSumOfSquares);
  EXPECT_EQ(error_of([&] { runtime::Session(model.program, model.pool, "decode").arena_bytes(); }),
            R"(invalid_argument: there is no method "decode"; the model has "main")");
}

constexpr std::string_view kLayer = R"(graph (%x: float32[s0,16]) {
  require at_most(20, s0) "it needs {} rows, not {}"
  %w = constant float32[16,8] random(1)
  %m = matmul(%x, %w) from MatMul "linear"
  %y = tanh(%m)
  return %y
})";

runtime::Survey survey_of(const Spied& model, const std::map<std::string, ir::Ints>& shapes) {
  return runtime::survey(*model.program, model.program->method(), shapes, 1);
}

TEST(Survey, CountsWorkAndMemoryForGivenShapes) {
  const runtime::Survey survey = survey_of(Spied(kLayer), {{"x", {100, 16}}});
  EXPECT_EQ(survey.flops, 2 * 100 * 16 * 8);
  EXPECT_EQ(survey.arena_bytes, 100 * 8 * 4);
  ASSERT_EQ(survey.steps.size(), 2);
  EXPECT_EQ(survey.steps[0].backend, "spy");
  EXPECT_EQ(to_string(survey.steps[0].info.origin), R"(MatMul "linear")");
}

TEST(Survey, TriesSizesOnlyWhereNoneIsGiven) {
  const Spied model(kLayer);
  const runtime::Survey survey = survey_of(model, {});
  EXPECT_EQ(survey.flops, std::nullopt);
  EXPECT_EQ(survey.arena_bytes, std::nullopt);
  EXPECT_EQ(survey.steps.size(), 2);
  EXPECT_THAT(error_of([&] { survey_of(model, {{"x", {3, 16}}}); }), HasSubstr("it needs 20 rows, not 3"));
  EXPECT_THAT(error_of([&] { survey_of(model, {{"x", {-3, 16}}}); }), HasSubstr("cannot be negative"));
}

}  // namespace
}  // namespace sprat::testing
