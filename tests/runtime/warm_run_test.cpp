// Whole graphs on the real back ends: a warm run allocates nothing, and many threads may run at once.
#include <sys/resource.h>

#include <ctime>
#include <latch>
#include <thread>

#include "base/signal.h"
#include "devices/named_backends.h"
#include "harness/allocations.h"
#include "harness/interpret.h"
#include "runtime/fixture.h"
#include "runtime/session_pool.h"

namespace sprat::testing {
namespace {

struct Example {
  std::string_view name;
  std::string_view text;
};

constexpr Example kConvolutions = {"Convolutions", R"(graph (%x: float32[s0,5,12,s1]) {
  %w = constant float32[18,5,3,3] random(1)
  %b = constant float32[18] random(2)
  %full = conv(%x, %w, %b) strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1]
  %relu = clamp(%full) low=0
  %d = constant float32[18,1,3,3] random(3)
  %depthwise = conv(%relu, %d) strides=[1,1] dilations=[1,1] before=[1,1] after=[1,1] groups=18
  %p = constant float32[18,18,1,1] random(4)
  %pointwise = conv(%depthwise, %p) strides=[1,1] dilations=[1,1] before=[0,0] after=[0,0]
  %sum = add(%pointwise, %relu)
  %pooled = pool(%sum) window=[2,2] strides=[2,2] dilations=[1,1] before=[0,0] after=[0,0]
  %mean = reduce(%pooled) kind=mean axes=[2,3]
  return %mean, %pooled
})"};

constexpr Example kAttention = {"Attention", R"(graph (%x: float32[s0,s1,32], %mask: float32[s0,1,1,s1]) {
  %n = normalize(%x) axes=[2] epsilon=1e-5
  %w = constant float32[32,32] random(1)
  %projected = matmul(%n, %w)
  %split = reshape(%projected) shape=[s0,s1,4,8]
  %heads = transpose(%split) perm=[0,2,1,3]
  %mixed = attention(%heads, %heads, %heads, %mask) scale=0.05
  %back = transpose(%mixed) perm=[0,2,1,3]
  %joined = reshape(%back) shape=[s0,s1,32]
  %active = gelu(%joined)
  %y = softmax(%active) axis=2
  return %y
})"};

constexpr Example kSizes = {"Sizes", R"(graph (%x: float32[s0,s1], %ids: int64[s1]) {
  %table = constant float32[9,6] random(1)
  %rows = gather(%table, %ids)
  %product = matmul(%x, %rows)
  %count = dims() shape=[] values=[s0*s1]
  %scale = cast(%count) to=float32
  %scaled = div(%product, %scale)
  %running = cumsum(%scaled) axis=1
  return %running, %x, %running, %count
})"};

constexpr Example kControlFlow = {"ControlFlow", R"(graph (%x: float32[s0,s1], %flag: bool[]) {
  %most = dims() shape=[] values=[s1]
  %yes = constant bool[] {1}
  %last, %all = loop(%most, %yes, %x, %flag) shapes=[[s0,s1], [s2,s0,s1]] carried=1
  graph (%i: int64[], %v: float32[s0,s1], %which: bool[]) {
    %on = constant bool[] {1}
    %next = branch(%which, %v) shapes=[[s0,s1]] graph (%a: float32[s0,s1]) {
      %t = tanh(%a)
      return %t
    } graph (%a: float32[s0,s1]) {
      %n = neg(%a)
      return %n
    }
    return %on, %next, %next
  }
  %sum = reduce(%all) axes=[0]
  return %last, %sum
})"};

// An example's inputs at one size, and what the interpreter makes of them.
struct Trial {
  Trial(const ir::Graph& graph, const ir::Ints& sizes)
      : inputs(random_inputs(graph, sizes, sizes[1])), expected(interpret(graph, inputs)) {
    for (size_t i = 0; i < inputs.size(); ++i) feeds.push_back({graph.inputs()[i]->name, view_of(inputs[i])});
  }

  Tensors inputs;
  Tensors expected;
  std::vector<runtime::Feed> feeds;
};

class WarmRun : public ::testing::TestWithParam<std::tuple<const char*, Example>> {
 protected:
  const ir::Graph graph_ = ir::parse(std::get<Example>(GetParam()).text);
  const std::array<Trial, 3> trials_ = {Trial(graph_, {1, 2}), Trial(graph_, {2, 17}), Trial(graph_, {1, 7})};
  ThreadPool pool_{3};
  runtime::SessionPool sessions_{
      compiler::compile(graph_.clone(), devices::backends_named({std::get<0>(GetParam())}), pool_), pool_};
};

TEST_P(WarmRun, AllocatesNothing) {
  KeptOutputs outputs(graph_.outputs().size());
  const auto allocations_of = [&](const Trial& trial) {
    const int64_t before = allocation_count();
    sessions_.run(trial.feeds, outputs, nullptr, "model");
    return allocation_count() - before;
  };
  for (const Trial& trial : trials_) EXPECT_GT(allocations_of(trial), 0) << "a cold run must be counted";
  for (const Trial& trial : trials_) {
    EXPECT_EQ(allocations_of(trial), 0);
    EXPECT_TRUE(close(outputs.tensors(), trial.expected, 1e-4));
  }

  Signal signal;
  signal.set_timeout(std::chrono::hours(1));
  const Signal::Claim claim(&signal);
  const SignalScope scope(claim, [] { return false; });
  for (const Trial& trial : trials_) EXPECT_EQ(allocations_of(trial), 0);
}

TEST_P(WarmRun, EightThreadsGetWhatOneGetsThoughRunsAreAborted) {
  const auto run = [&](const Trial& trial) {
    KeptOutputs outputs(graph_.outputs().size());
    sessions_.run(trial.feeds, outputs, nullptr, "model");
    return outputs.tensors();
  };
  std::vector<Tensors> alone;
  alone.reserve(trials_.size());
  for (const Trial& trial : trials_) alone.push_back(run(trial));

  constexpr size_t kThreads = 8;
  std::array<Signal, kThreads> signals;
  const std::jthread aborter([&](const std::stop_token& stop) {
    for (size_t turn = 0; !stop.stop_requested(); ++turn) {
      signals[turn % kThreads].abort();
      std::this_thread::sleep_for(std::chrono::microseconds(turn % 100));
    }
  });
  const auto run_unless_aborted = [&](size_t pick, Signal& signal) {
    signal.reset();
    const Signal::Claim claim(&signal);
    const SignalScope scope(claim);
    try {
      EXPECT_TRUE(identical(run(trials_[pick]), alone[pick]));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::aborted);
    }
  };

  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (size_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      for (size_t round = thread; round < thread + 4; ++round) {
        const size_t pick = round % trials_.size();
        run_unless_aborted(pick, signals[thread]);
        EXPECT_TRUE(identical(run(trials_[pick]), alone[pick]));
      }
    });
  }
}

TEST(IdleSession, ItsThreadsUseNoProcessorTime) {
  const ir::Graph graph = ir::parse(kAttention.text);
  ThreadPool pool(3);
  runtime::Session session(compiler::compile(graph.clone(), devices::backends_named({"cpu"}), pool), pool);
  session.run(random_inputs(graph, {2, 64}));

  // A worker that spins, or wakes to look for work, is switched out again sooner or later.
  const auto switches_of_other_threads = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_THREAD, &own);
    getrusage(RUSAGE_SELF, &all);
    return all.ru_nvcsw + all.ru_nivcsw - own.ru_nvcsw - own.ru_nivcsw;
  };
  const auto is_idle = [&] {
    constexpr auto kWatch = std::chrono::milliseconds(30);
    const int64_t switches = switches_of_other_threads();
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kWatch);
    return switches_of_other_threads() == switches && std::clock() - before < CLOCKS_PER_SEC / 1000;
  };
  int watches = 0;
  while (watches < 500 && !is_idle()) ++watches;
  EXPECT_LT(watches, 500);
}

INSTANTIATE_TEST_SUITE_P(
    Examples, WarmRun,
    ::testing::Combine(::testing::Values("cpu", "reference"),
                       ::testing::Values(kConvolutions, kAttention, kSizes, kControlFlow)),
    [](const auto& test) { return cat(std::get<Example>(test.param).name, "_", std::get<0>(test.param)); });

}  // namespace
}  // namespace sprat::testing
