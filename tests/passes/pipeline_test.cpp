#include "passes/pipeline.h"

#include <algorithm>
#include "ir/builder.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/examples.h"

namespace sprat::passes {
namespace {

using namespace ir;

bool whole_pipeline(Graph& graph) {
  optimize(graph, {});
  return true;
}

TEST(Pipeline, RewritesRegionsAndKeepsWhatTheyRead) {
  const auto before = R"(graph (%x: float32[2,2], %c: bool[]) {
    %w = constant float32[2,2] random(1)
    %m = matmul(%x, %w)
    %two = constant float32[] {2}
    %r = mul(%m, %two)
    %y = branch(%c, %m) shapes=[[2,2]]
      graph (%a: float32[2,2]) { %s = sigmoid(%a)  %b = mul(%a, %s)  return %b }
      graph (%a: float32[2,2]) { return %a }
    return %y, %r
  })";
  EXPECT_TRUE(
      becomes(whole_pipeline, before, with(before, "%s = sigmoid(%a)  %b = mul(%a, %s)", "%b = silu(%a)")));
}

TEST(Pipeline, AFusedNodeNamesAllThatItStandsFor) {
  Graph graph = parse(R"(graph (%x: float32[1,2,4]) {
    %zero = constant float32[] {0}
    %padded = pad(%x, %zero) before=[0,0,1] after=[0,0,1]
    %w = constant float32[2,2,3] random(1)
    %stem = conv(%padded, %w) strides=[1] dilations=[1] before=[0] after=[0]
    %scale = constant float32[1,2,1] random(2)
    %norm = mul(%stem, %scale)
    %gate = sigmoid(%norm)
    %gated = mul(%norm, %gate)
    return %gated
  })");
  optimize(graph, {.channels_last = true});
  const auto names = [&](Op op) {
    const std::vector<Node*> nodes = graph.nodes();
    const auto node = std::ranges::find(nodes, op, &Node::op);
    std::vector<std::string> result;
    if (node == nodes.end()) return result;
    for (const SourceNode& source : (*node)->origin.sources()) result.push_back(source.name);
    return result;
  };
  EXPECT_EQ(names(Op::conv), (std::vector<std::string>{"stem", "padded", "norm"}));
  EXPECT_EQ(names(Op::silu), (std::vector<std::string>{"gate", "gated"}));
}

TEST(Pipeline, ReportsEachPassInOrder) {
  std::vector<std::string_view> reported;
  const PipelineOptions options{
      .after_pass = [&](std::string_view pass, const Graph&) { reported.push_back(pass); }};
  Graph graph = parse("graph (%x: float32[2]) { return %x }");
  optimize(graph, options);
  EXPECT_TRUE(std::ranges::equal(reported, pipeline(options), {}, {}, &Pass::name));
  EXPECT_EQ(std::ranges::count(reported, "use_channels_last"), 0);
}

/// Long enough that recursion along it would overflow the stack, and quadratic work would not end.
constexpr int kLongChain = 100'000;

size_t nodes_left_of_long_chain(const std::function<Value*(Builder&, Value*, int)>& link) {
  Graph graph;
  Builder builder(graph, Origin({"Link", "chain"}));
  Value* x = graph.add_input({DType::f32, {2, 3}});
  for (int index = 0; index < kLongChain; ++index) x = link(builder, x, index);
  graph.add_output(x);
  optimize(graph, {.channels_last = true});
  verify(graph);
  return graph.nodes().size();
}

TEST(Pipeline, ALongChainOfTransposesCancelsAroundItsOperators) {
  EXPECT_EQ(nodes_left_of_long_chain([](Builder& builder, Value* x, int index) {
              return index % 2 == 0 ? builder.transpose(x, {1, 0}) : builder.map(Op::tanh, {x});
            }),
            kLongChain / 2);
}

TEST(Pipeline, ALongChainOfArithmeticBecomesOneNode) {
  EXPECT_EQ(nodes_left_of_long_chain([](Builder& builder, Value* x, int index) {
              return builder.map(Op::add, {x, builder.scalar(DType::f32, index % 2 == 0 ? 0.5 : -0.499)});
            }),
            1);
}

}  // namespace
}  // namespace sprat::passes
