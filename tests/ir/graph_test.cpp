#include "ir/graph.h"

#include <gmock/gmock.h>

#include "harness/errors.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "ir/verify.h"

namespace sprat::ir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string canonical(const Graph& graph) { return print(graph, {.canonical = true}); }
std::string canonical(std::string_view text) { return canonical(parse(text)); }
Origin named(std::string name) { return Origin({"Op", std::move(name)}); }

constexpr std::string_view kChain = R"(graph (%x: float32[2]) {
  %w = constant float32[2] {1, 2}
  %a = mul(%x, %w)
  %b = add(%a, %a)
  %c = exp(%b)
  return %c, %c
})";

TEST(Graph, ReplacingAValueMovesItsUsesAndItsName) {
  Graph graph = parse(kChain);
  Node* last = graph.nodes().back();
  Value* replacement = Builder(graph, last).add(Op::neg, {graph.inputs()[0]});
  graph.replace_uses(last->output(), replacement);
  EXPECT_THAT(graph.outputs(), ElementsAre(replacement, replacement));
  EXPECT_EQ(replacement->name, "c");
  EXPECT_EQ(to_string(replacement->producer()->origin), "exp \"c\"");
  verify(graph);
}

TEST(Graph, ErasingTakesWhatOnlyTheNodeUsed) {
  Graph graph = parse(kChain);
  const std::vector<Node*> nodes = graph.nodes();
  EXPECT_THROW(graph.erase(nodes[2]), InternalError);
  graph.replace_uses(nodes[2]->output(), graph.inputs()[0]);
  graph.erase(nodes[2]);
  EXPECT_TRUE(nodes[0]->erased());
  EXPECT_EQ(canonical(graph), canonical("graph (%x: float32[2]) { return %x, %x }"));
  verify(graph);
}

TEST(Graph, AConstantLetsGoOfItsElementsWithItsLastUse) {
  Graph graph;
  std::shared_ptr<const Storage> storage = own(Memory(4));
  const std::weak_ptr<const Storage> watch = storage;
  Value* weight = graph.add_constant(Tensor(DType::f32, {}, storage, storage->bytes()));
  storage.reset();
  Builder b(graph, named("n"));
  Node* first = b.add(Op::neg, {weight})->producer();
  Node* second = b.add(Op::abs, {weight})->producer();
  graph.erase(first);
  EXPECT_FALSE(watch.expired());
  graph.erase(second);
  EXPECT_TRUE(watch.expired());
  EXPECT_THROW(b.add(Op::neg, {weight}), InternalError);
}

TEST(Graph, ARefusedNodeLeavesNoTrace) {
  Graph graph = parse("graph (%a: float32[s0,2], %b: float32[s1,3]) { return %a }");
  const std::string before = print(graph);
  EXPECT_THROW(Builder(graph, named("n")).add(Op::add, {graph.inputs()[0], graph.inputs()[1]}), Error);
  EXPECT_EQ(print(graph), before);
  verify(graph);
}

TEST(Graph, KeepsEachRequirementOnceAndPastItsNode) {
  Graph graph = parse(R"(graph (%a: float32[s0], %b: float32[s1]) {
    %c = add(%a, %b)
    %d = mul(%b, %a)
    require at_most(0, s0)
    return %a
  })");
  graph.remove_unused();
  EXPECT_TRUE(graph.nodes().empty());
  ASSERT_EQ(graph.requirements().size(), 1);
  EXPECT_EQ(to_string(graph.requirements()[0].origin), "add \"c\"");
}

TEST(Graph, RemovingUnusedKeepsWhatBindsANeededSymbol) {
  Graph graph = parse(R"(graph (%n: int64[], %c: bool[], %x: float32[s0]) {
    %twice = add(%n, %n)
    read_dims(%twice) values=[s1]  // Read in a region.
    read_dims(%n) values=[s2]      // Read by a requirement.
    read_dims(%n) values=[s3]
    require at_most(s2, 9)
    %unused = branch(%c, %x) shapes=[[s0]] graph (%a: float32[s0]) { return %a } graph (%a: float32[s0]) { return %a }
    %y = branch(%c) shapes=[[]] graph () {
      %size = dims() values=[s1]
      %idle = dims() values=[s3]
      return %size
    } graph () { %zero = constant int64[] {0} return %zero }
    return %y
  })");
  graph.erase(graph.nodes()[1]);
  graph.remove_unused();
  verify(graph);
  EXPECT_EQ(canonical(graph), canonical(R"(graph (%n: int64[], %c: bool[], %x: float32[s0]) {
    %twice = add(%n, %n)
    read_dims(%twice) values=[s1]
    read_dims(%n) values=[s2]
    %y = branch(%c) shapes=[[]] graph () {
      %size = dims() values=[s1]
      return %size
    } graph () { %zero = constant int64[] {0} return %zero }
    return %y
  })"));
}

TEST(Graph, ACloneSharesOnlyTheConstantsElements) {
  Graph graph = parse(kChain);
  const Graph copy = graph.clone();
  const auto weight_of = [](const Graph& g) { return g.nodes()[0]->input(1)->constant()->bytes().data(); };
  EXPECT_EQ(weight_of(copy), weight_of(graph));
  graph = Graph();
  verify(copy);
  EXPECT_EQ(print(copy), print(parse(kChain)));
}

// Any step that is quadratic or recursive in the length would not finish, or would overflow the stack.
TEST(Graph, AChainOf100000NodesOnOneConstant) {
  constexpr int64_t kLength = 100'000;
  Graph graph;
  Value* x = graph.add_input({DType::f32, {Dim(Symbol{0})}});
  Builder b(graph, named("n"));
  Value* one = b.scalar(DType::f32, 1);
  Value* y = x;
  for (int64_t i = 0; i < kLength; ++i) y = b.add(Op::add, {y, one});
  graph.add_output(y);
  verify(graph);
  EXPECT_EQ(parse(print(graph.clone())).nodes().size(), kLength);

  Value* two = b.scalar(DType::f32, 2);
  for (Node* node : graph.nodes()) graph.set_input(node, 1, two);
  EXPECT_TRUE(one->uses().empty());
  EXPECT_EQ(two->uses().size(), kLength);

  graph.replace_uses(y, x);
  graph.erase(y->producer());
  EXPECT_TRUE(graph.nodes().empty());
}

TEST(Builder, AddsNothingThatChangesNothing) {
  Graph graph;
  Value* x = graph.add_input({DType::f32, {2, 3}});
  Builder b(graph, named("n"));
  for (const Value* same :
       {b.reshape(x, {2, 3}), b.with_rank(x, 2), b.transpose(x, {0, 1}), b.broadcast(x, {2, 3}),
        b.cast(x, DType::f32), b.slice(x, 1, 0, 3), b.reduce(x, ReduceKind::sum, {})}) {
    EXPECT_EQ(same, x);
  }
  EXPECT_THAT(testing::error_of([&] { b.slice(x, 2, 0, 1); }), HasSubstr("Op \"n\": there is no axis 2"));
  EXPECT_THAT(testing::error_of([&] { b.broadcast(x, {3}); }), HasSubstr("may have at most 1 axes"));
  EXPECT_THAT(testing::error_of([&] { b.reshape(b.scalar(DType::f32, 0), {2}); }),
              HasSubstr("the new shape holds 2"));
}

TEST(Builder, MapAlignsRanksAsNumPyDoes) {
  Graph graph;
  Value* condition = graph.add_input({DType::boolean, {3}});
  Value* x = graph.add_input({DType::f32, {2, 1}});
  Builder b(graph, named("n"));
  Value* picked = b.map(Op::select, {condition, x, b.scalar(DType::f32, 5)});
  graph.add_output(b.map(Op::add, {picked, b.constant(Tensor::of<float>({3}, {1, 2, 3}))}));
  EXPECT_EQ(canonical(graph), canonical(R"(graph (%c: bool[3], %x: float32[2,1]) {
    %wide = reshape(%c) shape=[1,3]
    %five = constant float32[] {5}
    %picked = select(%wide, %x, %five)
    %row = constant float32[1,3] {1, 2, 3}
    %y = add(%picked, %row)
    return %y
  })"));
}

TEST(Origin, ListsEachSourceOnceInOrder) {
  const Origin ab = named("a").merged(named("b"));
  EXPECT_THAT(Origin().merged(ab).merged(named("c").merged(ab)).merged(named("a")).sources(),
              ElementsAre(SourceNode{"Op", "a"}, SourceNode{"Op", "b"}, SourceNode{"Op", "c"}));
  EXPECT_EQ(to_string(named("say \"hi\"\n").merged(ab)), R"(Op "say \"hi\"\x0a")");
}

TEST(Origin, AChainOf100000MergesThatShare) {
  Origin origin = named("first");
  for (int i = 0; i < 100'000; ++i) origin = origin.merged(named(cat(i)).merged(origin));
  EXPECT_EQ(origin.sources().size(), 100'001);
  EXPECT_EQ(to_string(origin), "Op \"first\"");
}

TEST(Tensor, ReadsElementsAtAnyAlignment) {
  const Tensor bytes = Tensor::of<uint8_t>({5}, {0, 0xfe, 0xff, 0xff, 0xff});
  const Tensor odd(DType::i32, {1}, own(Memory(0)), bytes.bytes().subspan(1));
  EXPECT_EQ(odd.integer_at(0), -2);
  EXPECT_EQ(odd.number_at(0), -2.0);
  EXPECT_THROW(odd.elements<int32_t>(), InternalError);
  EXPECT_THROW(odd.integer_at(1), InternalError);
  EXPECT_THAT(odd.aligned().elements<int32_t>(), ElementsAre(-2));
  EXPECT_EQ(odd.aligned(), odd);
  EXPECT_NE(odd.reshaped({}), odd);
}

TEST(Tensor, AScalarConvertsAsACastDoes) {
  EXPECT_EQ(Tensor::scalar(DType::i8, 300).integer_at(0), 127);
  EXPECT_EQ(Tensor::scalar(DType::i64, 1e30).integer_at(0), INT64_MAX);
  EXPECT_EQ(Tensor::scalar(DType::u8, -1).integer_at(0), 0);
  EXPECT_EQ(Tensor::scalar(DType::boolean, 0.5).integer_at(0), 1);
  EXPECT_EQ(Tensor::scalar(DType::f16, 0.25).number_at(0), 0.25);
  EXPECT_NE(Tensor::scalar(DType::f32, 0.0), Tensor::scalar(DType::f32, -0.0));
}

TEST(Attributes, HashEvaluateAndCollectReachEveryKindOfField) {
  const Dim size(Symbol{0});
  const Attributes pad = PadAttrs{{size}, {size + 1}, PadMode::edge};
  EXPECT_EQ(hash(pad), hash(PadAttrs{{size}, {1 + size}, PadMode::edge}));
  EXPECT_NE(hash(pad), hash(PadAttrs{{size}, {size + 1}, PadMode::wrap}));
  EXPECT_NE(hash(pad), hash(PadAttrs{{size + 1}, {size}, PadMode::edge}));
  EXPECT_EQ(hash(ClampAttrs{0.0F, 1}), hash(ClampAttrs{-0.0F, 1}));

  Bindings bindings;
  bindings.set({0}, 4);
  EXPECT_TRUE(evaluate(pad, bindings) == Attributes(PadAttrs{{4}, {5}, PadMode::edge}));
  std::vector<Symbol> symbols;
  collect_symbols(ControlAttrs{{{3}, {size, size * Dim(Symbol{7})}}}, symbols);
  EXPECT_THAT(symbols, ElementsAre(Symbol{0}, Symbol{7}));
}

std::string fault_in(const Graph& graph) {
  try {
    verify(graph);
  } catch (const InternalError& error) {
    return error.what();
  }
  return "no fault";
}

TEST(Verify, FindsPlantedFaults) {
  const auto after = [](void (*plant)(Graph&, const std::vector<Node*>&)) {
    Graph graph = parse(kChain);
    plant(graph, graph.nodes());
    return fault_in(graph);
  };
  using Nodes = const std::vector<Node*>&;
  EXPECT_EQ(after([](Graph&, Nodes) {}), "no fault");
  EXPECT_THAT(after([](Graph&, Nodes n) { n[1]->origin = {}; }), HasSubstr("it has no origin"));
  EXPECT_THAT(after([](Graph& g, Nodes n) { g.set_input(n[0], 1, n[2]->output()); }),
              HasSubstr("mul \"a\": operand 1 is used before it is defined"));
  EXPECT_THAT(after([](Graph& g, Nodes n) {
                g.set_input(n[1], 0, g.add_input({DType::i8, {2}}));
              }),
              HasSubstr("must have one element type"));
  EXPECT_THAT(after([](Graph& g, Nodes n) {
                g.set_input(n[2], 0, g.add_input({DType::f32, {3}}));
              }),
              HasSubstr("its result is float32[2], but its operands give float32[3]"));
  EXPECT_THAT(
      after([](Graph& g, Nodes) { Builder(g, named("n")).add(Op::iota, {}, ShapeAttrs{{Dim(Symbol{4})}}); }),
      HasSubstr("s4 is read before it is bound"));
  EXPECT_THAT(after([](Graph& g, Nodes) {
                g.require({Relation::equal, Dim(Symbol{4}), 1});
              }),
              HasSubstr("s4 is read before it is bound"));
  EXPECT_THAT(after([](Graph& g, Nodes) { Graph().add_output(g.inputs()[0]); }),
              HasSubstr("the list of uses"));
}

TEST(Verify, LooksIntoRegions) {
  Graph graph = parse(R"(graph (%c: bool[], %x: float32[2]) {
    %y = branch(%c, %x) shapes=[[2]] graph (%a: float32[s0]) { %r = neg(%a) return %r }
                                     graph (%a: float32[2]) { return %a }
    return %y
  })");
  Graph leaking = graph.clone();
  Builder(leaking, named("n")).add(Op::iota, {}, ShapeAttrs{{Dim(Symbol{0})}});
  EXPECT_THAT(fault_in(leaking), HasSubstr("s0 is read before it is bound"));

  Graph& region = graph.nodes()[0]->regions()[0];
  region.set_input(region.nodes()[0], 0, graph.inputs()[1]);
  EXPECT_THAT(fault_in(graph), HasSubstr("neg \"r\": operand 0 is used before it is defined"));
}

}  // namespace
}  // namespace sprat::ir
