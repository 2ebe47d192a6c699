// Seeded random graphs, which meet fusions in combinations that no written case does.
#include "backends/reloading.h"
#include "backends/suite.h"
#include "harness/interpret.h"
#include "harness/random_graph.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace sprat::testing {
namespace {

TEST_P(EveryBackend, RandomGraphsAgreeWithTheInterpreter) {
  if (GetParam().is_npu) GTEST_SKIP() << "in 16 bits their comparisons and roundings may go either way";
  const auto backend = GetParam().make();
  ThreadPool pool(2);
  for (uint64_t seed = 0; seed < random_graph_count(GetParam().is_gpu ? 40 : 300); ++seed) {
    const ir::Graph graph = random_graph(seed);
    SCOPED_TRACE(cat("seed ", seed, '\n', print(graph, {.canonical = true, .max_elements = 8})));
    runtime::Session plain(compile_for(*backend, graph.clone(), pool, false), pool);
    const auto program = compile_for(*backend, graph.clone(), pool);
    runtime::Session optimized(program, pool);
    runtime::Session loaded(reloaded(*program, *backend), pool);
    // The second run has other sizes, where any are symbolic.
    for (const uint64_t run : {seed, seed + 1}) {
      const std::vector<ir::Tensor> inputs = random_graph_inputs(graph, run);
      const std::vector<ir::Tensor> expected = interpret(graph, inputs);
      ASSERT_TRUE(agree(plain.run(inputs), expected)) << "without the passes";
      const std::vector<ir::Tensor> results = optimized.run(inputs);
      ASSERT_TRUE(agree(results, expected)) << "with the passes";
      ASSERT_TRUE(identical(loaded.run(inputs), results)) << "after a load";
    }
  }
}

}  // namespace
}  // namespace sprat::testing
