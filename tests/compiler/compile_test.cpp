#include <array>

#include "compiler/signatures.h"
#include "devices/named_backends.h"
#include "harness/interpret.h"
#include "runtime/crossings.h"
#include "runtime/fixture.h"

namespace sprat::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Compile : public ::testing::Test {
 protected:
  std::shared_ptr<const runtime::Program> compile(ir::Graph graph, const compiler::CompileOptions& options) {
    return compiler::compile(std::move(graph), backends_, pool_, options);
  }

  ::testing::AssertionResult runs_as_interpreted(std::string_view text, bool optimize = false) {
    const ir::Graph graph = ir::parse(text);
    const Tensors inputs = random_inputs(graph, {5});
    return close(runtime::Session(compile(graph.clone(), {.optimize = optimize}), pool_).run(inputs),
                 interpret(graph, inputs));
  }

  std::shared_ptr<SpyBackend> first_ = std::make_shared<SpyBackend>("first");
  std::shared_ptr<SpyBackend> second_ = std::make_shared<SpyBackend>("second");
  std::array<std::shared_ptr<const backend::Backend>, 2> backends_ = {first_, second_};
  ThreadPool pool_{1};
};

constexpr std::string_view kMixed = R"(graph (%x: float32[s0,40]) {
  %a = neg(%x)
  %b = abs(%x)
  %c = exp(%a)
  %d = mul(%c, %b)
  %e = exp(%d)
  %f = add(%e, %a)
  return %f, %c
})";

TEST_F(Compile, EachNodeGoesToTheFirstBackEndThatTakesIt) {
  first_->refused = {ir::Op::exp};
  EXPECT_TRUE(runs_as_interpreted(kMixed));
  EXPECT_THAT(first_->seen.parts, ElementsAre("neg", "abs mul", "add"));
  EXPECT_THAT(second_->seen.parts, ElementsAre("exp", "exp"));
  EXPECT_EQ(first_->seen.compiles, 1);
  EXPECT_EQ(second_->seen.compiles, 1);
}

TEST_F(Compile, OnlyWhatAnotherPartReadsLeavesAPart) {
  first_->refused = {ir::Op::exp};
  const auto program = compile(ir::parse(R"(graph (%x: float32[s0,40]) {
    %a = neg(%x)  %b = abs(%a)  %c = exp(%b)  %d = exp(%c)  %e = sin(%d)  %f = add(%e, %a)
    return %f
  })"),
                               {.optimize = false});
  ir::Bindings sizes;
  sizes.set({0}, 3);
  std::vector<std::string> crossings;
  for (const runtime::Crossing& crossing : runtime::crossings_of(program->method().body, sizes)) {
    const auto text = [](const auto& place) { return text_of(place); };
    crossings.push_back(
        cat(crossing.name, ' ', std::visit(text, crossing.from), '>', std::visit(text, crossing.to)));
    EXPECT_EQ(crossing.bytes, 480);
  }
  EXPECT_THAT(crossings, ElementsAre("x inputs>0", "b 0>1", "a 0>2", "d 1>2", "f 2>outputs"));

  runtime::Session session(program, pool_);
  session.run({random_tensor(DType::f32, {3, 40}, 1)});
  EXPECT_EQ(first_->seen.inputs.size(), 2);
  EXPECT_EQ(second_->seen.inputs.size(), 1);
  EXPECT_EQ(second_->seen.outputs.size(), 1);
  EXPECT_THAT(first_->seen.inputs, Contains(second_->seen.outputs[0]));
}

TEST_F(Compile, ACompositeStaysWholeWhereOneOfItsPiecesWouldFallBack) {
  first_->refused = {ir::Op::exp};
  EXPECT_TRUE(runs_as_interpreted("graph (%x: float32[s0,4]) { %y = softmax(%x) axis=1  return %y }"));
  EXPECT_THAT(first_->seen.parts, IsEmpty());
  EXPECT_THAT(second_->seen.parts, ElementsAre("reduce sub exp reduce div"));
}

TEST_F(Compile, ANodeThatAllRefuseIsNamedWithEachReason) {
  first_->refused = second_->refused = {ir::Op::exp};
  EXPECT_THAT(error_of([&] { compile(ir::parse(kMixed), {}); }),
              HasSubstr(R"(unsupported: exp "c": no back end runs its exp )"
                        "(first: it was told to refuse; second: it was told to refuse)"));
}

TEST_F(Compile, RefusedCompositesArriveInPiecesInRegionsToo) {
  EXPECT_TRUE(runs_as_interpreted(R"(graph (%x: float32[s0,4], %flag: bool[]) {
    %y = branch(%flag, %x) shapes=[[s0,4]] graph (%a: float32[s0,4]) {
      %mixed = attention(%a, %a, %a)
      return %mixed
    } graph (%a: float32[s0,4]) {
      %gated = silu(%a)
      return %gated
    }
    return %y
  })"));
  EXPECT_THAT(first_->seen.parts, ElementsAre(HasSubstr("exp"), "sigmoid mul"));
  EXPECT_THAT(second_->seen.parts, IsEmpty());
}

TEST_F(Compile, ThePassesMeetEachBackEndsLimits) {
  constexpr std::string_view kPool = R"(graph (%x: float32[1,3,s0]) {
    %y = pool(%x) window=[2] strides=[1] dilations=[1] before=[0] after=[0]
    return %y
  })";
  EXPECT_TRUE(runs_as_interpreted(kPool, true));
  second_->stated_limits.channels_last = true;
  EXPECT_TRUE(runs_as_interpreted(kPool, true));
  EXPECT_THAT(first_->seen.parts, ElementsAre("pool", "transpose pool transpose"));
}

TEST_F(Compile, ReportsEachPassThatRuns) {
  std::vector<std::string> passes;
  const auto note = [&](std::string_view pass, const ir::Graph&) { passes.emplace_back(pass); };
  compile(ir::parse(kMixed), {.optimize = false, .after_pass = note});
  EXPECT_THAT(passes, IsEmpty());
  compile(ir::parse(kMixed), {.after_pass = note});
  EXPECT_THAT(passes, Contains("fold_constants"));
}

TEST_F(Compile, OnlyTheBackEndHoldsTheSourceWeights) {
  std::weak_ptr<const Storage> source;
  ir::Graph graph = ir::parse("graph (%x: float32[4]) { %y = add(%x, %x) return %y }");
  {
    const auto storage = own(Memory(16));
    source = storage;
    const ir::Tensor weight(DType::f32, {4}, storage, storage->bytes());
    graph.set_input(graph.nodes()[0], 1, graph.add_constant(weight));
    graph.add_output(graph.add_constant(weight));
  }
  first_->on_compile = [&](std::vector<ir::Graph>& parts) {
    EXPECT_FALSE(source.expired());
    parts[0] = ir::Graph();
    EXPECT_TRUE(source.expired());
  };
  compile(std::move(graph), {.optimize = false});
  EXPECT_EQ(first_->seen.compiles, 1);
}

TEST_F(Compile, ALongChainOfStagesNeedsNoRecursion) {
  constexpr int kStages = 2000;
  std::string text = "graph (%v0: int64[1]) { %one = constant int64[1] {1} ";
  for (int i = 1; i <= kStages; ++i) {
    text += cat("%a", i, " = add(%v", i - 1, ", %one) read_dims(%a", i, ") shape=[1] values=[s", i, "] %v", i,
                " = dims() shape=[1] values=[s", i, "] ");
  }
  runtime::Session session(compile(ir::parse(cat(text, "return %v", kStages, " }")), {.optimize = false}),
                           pool_);
  EXPECT_TRUE(identical(session.run(literals({"int64[1] {5}"})), literals({"int64[1] {2005}"})));
  EXPECT_LT(session.arena_bytes(), 1024);
}

TEST(SignatureOf, NamesEveryDynamicSize) {
  const ir::Model model = {.graph = ir::parse(R"(graph (%x: float32[s0,s1,2]) {
                             %t = transpose(%x) perm=[1,2,0]
                             %flat = reshape(%x) shape=[s0*s1,2]
                             return %t, %flat
                           })"),
                           .inputs = {{"x", {"s1", "", ""}}},
                           .outputs = {{"t"}, {"flat"}}};
  using Declared = std::vector<runtime::DeclaredSize>;
  const runtime::Signature signature = compiler::signature_of(model);
  EXPECT_EQ(signature.inputs()[0].shape, (Declared{"s1", "s1_", 2}));
  EXPECT_EQ(signature.outputs()[0].shape, (Declared{"s1_", 2, "s1"}));
  EXPECT_EQ(signature.outputs()[1].shape, (Declared{"?", 2}));
}

TEST(BackendsNamed, KeepTheirOrderAndListTheKnown) {
  const auto backends = devices::backends_named({"reference", "cpu", "reference"});
  ASSERT_EQ(backends.size(), 2);
  EXPECT_EQ(backends[0]->name(), "reference");
  EXPECT_EQ(backends[1]->name(), "cpu");
  EXPECT_EQ(
      error_of([] {
        devices::backends_named({"cpu", "cuda"});
      }),
      R"(invalid_argument: there is no back end "cuda"; choose from "cpu", "reference", "vulkan", "qnn")");
  EXPECT_THAT(error_of([] { devices::backends_named({}); }), HasSubstr("the list of back ends is empty"));
}

}  // namespace
}  // namespace sprat::testing
