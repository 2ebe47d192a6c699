// Properties of every pass in the pipeline, on seeded random graphs.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>

#include "harness/interpret.h"
#include "harness/random_graph.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/pipeline.h"

namespace sprat::passes {
namespace {

using namespace ir;
using namespace sprat::testing;

uint64_t graph_count() { return random_graph_count(1000); }

std::string outline(const Graph& graph) { return print(graph, {.canonical = true, .max_elements = 8}); }

int64_t count_of(const Graph& graph, Op op) { return std::ranges::count(graph.nodes(), op, &Node::op); }

TEST(RandomGraphs, AgreeAfterEachPassOfThePipelineAndEveryPassFires) {
  std::map<std::string_view, uint64_t> fired;
  for (uint64_t seed = 0; seed < graph_count(); ++seed) {
    Graph graph = random_graph(seed);
    const std::vector<Tensor> inputs = random_graph_inputs(graph, seed);
    const std::vector<Tensor> expected = interpret(graph, inputs);
    for (const Pass& pass : pipeline({.channels_last = seed % 4 != 0})) {
      SCOPED_TRACE(cat("seed ", seed, ", ", pass.name));
      const std::string before = outline(graph);
      const bool changed = pass.run(graph);
      fired[pass.name] += changed ? 1 : 0;
      verify(graph);
      if (changed) {
        ASSERT_TRUE(agree(interpret(graph, inputs), expected)) << before << outline(graph);
      } else {
        ASSERT_EQ(outline(graph), before);
      }
    }
  }
  for (const auto& [name, count] : fired) EXPECT_GE(count, graph_count() / 100) << name;
}

TEST(RandomGraphs, AgreeAfterPassesInAnyOrder) {
  const std::vector<Pass> passes = pipeline({.channels_last = true});
  for (uint64_t seed = 0; seed < graph_count(); ++seed) {
    Graph graph = random_graph(~seed);
    const std::vector<Tensor> inputs = random_graph_inputs(graph, seed);
    const std::vector<Tensor> expected = interpret(graph, inputs);
    const std::string before = outline(graph);
    SCOPED_TRACE(cat("seed ", seed));
    for (uint64_t step = 0; step < 8; ++step) {
      passes[(seed + step * (1 + seed / passes.size())) % passes.size()].run(graph);
      verify(graph);
    }
    ASSERT_TRUE(agree(interpret(graph, inputs), expected)) << before << outline(graph);
  }
}

TEST(RandomGraphs, GainTransposesOnlyForWindows) {
  uint64_t checked = 0;
  for (uint64_t seed = 0; seed < graph_count(); ++seed) {
    Graph graph = random_graph(seed);
    if (count_of(graph, Op::conv) + count_of(graph, Op::pool) > 0) continue;
    const int64_t transposes = count_of(graph, Op::transpose);
    const std::string before = outline(graph);
    optimize(graph, {.channels_last = true});
    ASSERT_LE(count_of(graph, Op::transpose), transposes) << "seed " << seed << '\n'
                                                          << before << outline(graph);
    checked += transposes > 0 ? 1 : 0;
  }
  EXPECT_GE(checked, graph_count() / 10);
}

}  // namespace
}  // namespace sprat::passes
