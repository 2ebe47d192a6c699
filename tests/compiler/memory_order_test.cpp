// Ordering for memory, and the predicted arena, against real plans.
#include <gmock/gmock.h>

#include "compiler/compile.h"
#include "compiler/footprint.h"
#include "devices/named_backends.h"
#include "harness/interpret.h"
#include "harness/random_graph.h"
#include "harness/tensors.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/order_for_memory.h"
#include "runtime/session.h"
#include "runtime/survey.h"

namespace sprat::testing {
namespace {

// Each branch widens x to 4 KiB and narrows it again, and all are widened first.
ir::Graph fan_of(int branches) {
  std::string text = "graph (%x: float32[1,8]) { %up = constant float32[8,1024] random(1)\n";
  for (int i = 0; i < branches; ++i) text += cat("%a", i, " = matmul(%x, %up) %w", i, " = tanh(%a", i, ")\n");
  for (int i = 0; i < branches; ++i) text += cat("%n", i, " = reduce(%w", i, ") kind=max axes=[1]\n");
  text += "%s0 = neg(%n0)\n";
  for (int i = 1; i < branches; ++i) text += cat("%s", i, " = add(%s", i - 1, ", %n", i, ")\n");
  return ir::parse(cat(text, "return %s", branches - 1, " }"));
}

TEST(MemoryOrder, FinishesOneBranchBeforeTheNext) {
  for (const int branches : {6, 5000}) {
    ir::Graph graph = fan_of(branches);
    EXPECT_GE(passes::memory_peak(graph).bytes, branches * 4096);
    EXPECT_TRUE(passes::order_for_memory(graph));
    EXPECT_LE(passes::memory_peak(graph).bytes, 4096 + 8);
    EXPECT_FALSE(passes::order_for_memory(graph));
  }
}

TEST(MemoryOrder, KeepsTheResultsAndFusionsOfRandomGraphsAndNeverRaisesThePeak) {
  const auto cpu = devices::backend_named("cpu");
  ThreadPool pool(1);
  const uint64_t count = random_graph_count(300);
  uint64_t lowered = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    const ir::Graph original = random_graph(seed);
    const std::vector<ir::Tensor> inputs = random_graph_inputs(original, seed);
    const std::vector<ir::Tensor> expected = interpret(original, inputs);
    ir::Graph graph = original.clone();
    passes::order_for_memory(graph);
    ir::verify(graph);
    ASSERT_TRUE(identical(interpret(graph, inputs), expected));
    ASSERT_LE(passes::memory_peak(graph).bytes, passes::memory_peak(original).bytes);
    lowered += passes::memory_peak(graph).bytes < passes::memory_peak(original).bytes ? 1 : 0;

    const auto plain = compiler::compile(original.clone(), *cpu, pool);
    const auto ordered = compiler::compile(original.clone(), *cpu, pool, {.orders_for_memory = true});
    runtime::Session session(ordered, pool);
    ASSERT_TRUE(agree(session.run(inputs), expected));
    std::map<std::string, ir::Ints> shapes;
    for (size_t i = 0; i < inputs.size(); ++i)
      shapes[plain->method().signature.inputs()[i].name] = inputs[i].shape();
    ASSERT_EQ(runtime::survey(*ordered, ordered->method(), shapes, 1).steps.size(),
              runtime::survey(*plain, plain->method(), shapes, 1).steps.size());
    const compiler::Footprint need = compiler::footprint_of(*ordered, ordered->method(), shapes, 1);
    if (need.why_more.empty() && need.arena > 0) {
      ASSERT_EQ(need.arena, session.arena_bytes());
    }
  }
  EXPECT_GE(lowered, count / 50);
}

}  // namespace
}  // namespace sprat::testing
