// A session's memory limit, and what happens wherever memory runs out.
#include <cstdlib>
#include <latch>
#include <optional>

#include "compiler/model.h"
#include "devices/named_backends.h"
#include "harness/allocations.h"
#include "runtime/fixture.h"
#include "runtime/session_pool.h"

namespace sprat::testing {
namespace {

using ::testing::StartsWith;

// Its one temporary takes as many bytes as its input.
constexpr std::string_view kOneTemporary =
    "graph (%x: float32[s0]) {\n %n = neg(%x)\n %y = abs(%n)\n return %y }";

Tensors input_of_bytes(int64_t bytes) { return {random_tensor(DType::f32, {bytes / 4}, 1)}; }

TEST(MemoryLimit, ARunThatNeedsMoreFailsBeforeItAllocates) {
  Spied model(kOneTemporary);
  const Tensors large = input_of_bytes(8192);
  const std::array inputs = {view_of(large[0])};
  KeptOutputs outputs(1);
  model.session.limit_memory(8191);
  const int64_t blocks = Memory::allocation_count();
  EXPECT_EQ(
      error_of([&] { model.session.run(inputs, outputs); }),
      "out_of_memory: the run needs at least 8192 bytes of working memory, but the memory limit is 8191; "
      "raise the limit, or use smaller inputs");
  EXPECT_EQ(Memory::allocation_count(), blocks);
  EXPECT_TRUE(model.gives({"float32[1] {-2}"}, {"float32[1] {2}"}));
  for (const int64_t limit : {8192, 0}) {
    model.session.limit_memory(limit);
    EXPECT_EQ(error_of([&] { model.session.run(inputs, outputs); }), "no error");
  }
  EXPECT_THAT(error_of([&] { model.session.limit_memory(-1); }), StartsWith("invalid_configuration"));
}

TEST(MemoryLimit, TheArenaStaysWithinIt) {
  Spied model(kOneTemporary);
  model.session.limit_memory(9000);
  model.session.run(input_of_bytes(8192));
  model.session.run(input_of_bytes(8256));
  EXPECT_EQ(model.session.arena_bytes(), 9000);
  model.session.limit_memory(9000);
  EXPECT_EQ(model.session.arena_bytes(), 9000);
  model.session.limit_memory(4096);
  EXPECT_LE(model.session.arena_bytes(), 4096);
  EXPECT_THAT(error_of([&] { model.session.run(input_of_bytes(8192)); }), StartsWith("out_of_memory"));
}

TEST(MemoryLimit, ComesFromTheProgramUnlessItIsOverridden) {
  Spied model(kOneTemporary);
  runtime::ProgramSpec spec = model.program->spec();
  spec.settings.memory_limit = 1024;
  runtime::Session session(std::make_shared<runtime::Program>(std::move(spec)), model.pool);
  EXPECT_THAT(error_of([&] { session.run(input_of_bytes(2048)); }), StartsWith("out_of_memory"));
  session.limit_memory(0);
  EXPECT_EQ(error_of([&] { session.run(input_of_bytes(2048)); }), "no error");
}

constexpr std::string_view kLoopOfBranches = R"(graph (%x: float32[s0,16], %flag: bool[]) {
  %most = dims() shape=[] values=[s0]
  %yes = constant bool[] {1}
  %last, %all = loop(%most, %yes, %x, %flag) shapes=[[s0,16], [s1,s0,16]] carried=1
  graph (%i: int64[], %v: float32[s0,16], %which: bool[]) {
    %on = constant bool[] {1}
    %next = branch(%which, %v) shapes=[[s0,16]] graph (%a: float32[s0,16]) {
      %w = constant float32[16,16] random(1)
      %p = matmul(%a, %w)
      %t = tanh(%p)
      return %t
    } graph (%a: float32[s0,16]) {
      return %a
    }
    return %on, %next, %next
  }
  return %last, %all
})";

Tensors loop_inputs(int64_t rows) {
  return {random_tensor(DType::f32, {rows, 16}, 1), literal("bool[] {1}")};
}

TEST(Memory, StaysFlatOverAThousandLengths) {
  Spied model(kOneTemporary);
  const auto run_lengths = [&](int64_t longest, int64_t shortest) {
    for (int64_t count = longest; count >= shortest; --count) model.session.run(input_of_bytes(4 * count));
    return std::pair(live_allocations(), model.session.arena_bytes());
  };
  const auto early = run_lengths(1010, 911);
  EXPECT_EQ(run_lengths(910, 11), early);
}

TEST(Trim, GivesBackAllThatRunsHaveKeptEvenAfterOneThatMetTheLimit) {
  Spied model(kLoopOfBranches);
  const Tensors inputs = loop_inputs(9);
  const Tensors expected = model.session.run(inputs);
  model.session.limit_memory(4096);
  EXPECT_THAT(error_of([&] { model.session.run(inputs); }), StartsWith("out_of_memory"));
  model.session.limit_memory(0);
  {
    const FailingAllocation none_succeeds(0, Shortage::lasting);
    model.session.trim();
  }
  EXPECT_EQ(model.session.arena_bytes(), 0);
  EXPECT_EQ(model.backend.seen.bound_now, 0);
  EXPECT_TRUE(identical(model.session.run(inputs), expected));
}

TEST(OutOfMemory, InASessionsCreationAndItsRuns) {
  for (const char* backend : {"cpu", "reference"}) {
    ThreadPool pool(1);
    const auto program =
        compiler::compile(ir::parse(kLoopOfBranches), devices::backends_named({backend}), pool);
    const std::array inputs = {loop_inputs(2), loop_inputs(5)};
    const Tensors expected = runtime::Session(program, pool).run(inputs[1]);
    std::optional<runtime::Session> session;
    const auto attempt = [&] {
      session.emplace(program, pool);
      for (const Tensors& feed : inputs) session->run(feed);
    };
    const auto finish = [&] {
      if (!session) return;
      EXPECT_TRUE(identical(session->run(inputs[1]), expected));
      session->trim();
      session.reset();
    };
    EXPECT_GT(fail_each_allocation({.attempt = attempt, .finish = finish}), 100);
  }
}

TEST(OutOfMemory, InAPoolOfSessions) {
  Spied model(kOneTemporary);
  const Tensors inputs = literals({"float32[1] {-2}"});
  const std::array feeds = {runtime::Feed{"x", view_of(inputs[0])}};
  runtime::SessionPool sessions(model.program, model.pool);
  const auto run = [&] {
    KeptOutputs outputs(1);
    runtime::Profile profile;
    sessions.run(feeds, outputs, &profile, "model");
    return outputs.tensors();
  };
  const auto finish = [&] {
    EXPECT_TRUE(identical(run(), literals({"float32[1] {2}"})));
    sessions.trim();
  };
  EXPECT_GT(fail_each_allocation({.attempt = run, .finish = finish}), 10);
}

TEST(OutOfMemory, WhileAThreadPoolStarts) {
  constexpr int kThreads = 3;
  std::optional<ThreadPool> pool;
  const auto attempt = [&] { pool.emplace(kThreads).parallel_for(kThreads, [](int64_t, int) {}); };
  const auto finish = [&] {
    // This job ends only if every thread takes part.
    std::latch meeting(kThreads);
    if (pool) pool->parallel_for(kThreads, [&](int64_t, int) { meeting.arrive_and_wait(); });
    pool.reset();
  };
  EXPECT_GT(fail_each_allocation({.attempt = attempt, .finish = finish}), kThreads);
}

// A compile makes thousands of allocations, so trying each in turn takes minutes. This variable asks for
// that.
int64_t compile_stride(int64_t usual) { return std::getenv("SPRAT_FAIL_EVERY_ALLOCATION") ? 1 : usual; }

TEST(OutOfMemory, InACompile) {
  const ir::Graph graph = ir::parse(kLoopOfBranches);
  ThreadPool pool(1);
  const auto attempt = [&] { compiler::compile(graph.clone(), devices::backends_named({"cpu"}), pool); };
  EXPECT_GT(fail_each_allocation({.attempt = attempt, .stride = compile_stride(7)}), 100);
}

TEST(OutOfMemory, InLoadingAnOnnxFile) {
  for (const char* name : {"branches", "encoder", "functions", "loop", "resize", "sequences", "windows"}) {
    const std::string path = cat(SPRAT_ROOT, "/fuzz/seeds/onnx/", name);
    const auto attempt = [&] {
      const compiler::Model model(onnx::Source{.storage = map_file(path), .path = path},
                                  {.settings = {.threads = 1}});
    };
    EXPECT_GT(fail_each_allocation({.attempt = attempt, .stride = compile_stride(211)}), 2) << name;
  }
}

}  // namespace
}  // namespace sprat::testing
