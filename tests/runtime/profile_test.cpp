// What a profile records of a run, and that a run without one pays nothing for it.
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "devices/named_backends.h"
#include "harness/allocations.h"
#include "runtime/fixture.h"

namespace {
thread_local int64_t clock_readings = 0;
}  // namespace

// Takes the place of the C library's in this program, so it sees every clock of std::chrono.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  ++clock_readings;
  return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
}

namespace sprat::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr std::string_view kDiamond = R"(graph (%x: float32[16,16], %unused: float32[1]) {
  %w = constant float32[16,16] random(1)
  %top = matmul(%x, %w)
  %left = cumsum(%top) axis=0
  %right = cumsum(%top) axis=1
  %bottom = add(%left, %right)
  return %left, %bottom
})";

constexpr std::string_view kRepeatedSum = R"(graph (%x: float32[4], %count: int64[]) {
  %yes = constant bool[] {1}
  %start = cumsum(%x) axis=0
  %last = loop(%count, %yes, %start) shapes=[[4]] carried=1
  graph (%i: int64[], %v: float32[4]) {
    %on = constant bool[] {1}
    %next = tanh(%v)
    return %on, %next
  }
  %y = cumsum(%last) axis=0
  return %y
})";

class Profiled : public ::testing::TestWithParam<const char*> {
 protected:
  void load(std::string_view text, const std::string& count = "") {
    ir::Graph graph = ir::parse(text);
    inputs_ = count.empty() ? random_inputs(graph) : literals({"float32[4] {1,2,3,4}", count});
    for (const ir::Tensor& input : inputs_) arrays_.push_back(view_of(input));
    const auto backends = devices::backends_named({GetParam()});
    session_.emplace(compiler::compile(std::move(graph), backends, pool_, {.optimize = false}), pool_);
  }

  void run(runtime::Profile* profile) { session_->run(arrays_, outputs_, profile); }

  const runtime::RunRecord& record() {
    run(&profile_);
    return profile_.run();
  }

 private:
  ThreadPool pool_{1};
  std::optional<runtime::Session> session_;
  Tensors inputs_;
  std::vector<host::ConstArray> arrays_;
  KeptOutputs outputs_{2};
  runtime::Profile profile_;
};

TEST_P(Profiled, ARunWithoutAProfileReadsNoClockAndAllocatesNothing) {
  load(kRepeatedSum, "int64[] {5}");
  const auto counts_of = [&](runtime::Profile* profile) {
    const std::pair before(clock_readings, allocation_count());
    run(profile);
    return std::pair(clock_readings - before.first, allocation_count() - before.second);
  };
  run(nullptr);
  EXPECT_THAT(counts_of(nullptr), ::testing::Pair(0, 0));
  runtime::Profile profile;
  EXPECT_THAT(counts_of(&profile), ::testing::Pair(::testing::Gt(7), ::testing::Gt(0)));
  EXPECT_THAT(counts_of(nullptr), ::testing::Pair(0, 0));
}

TEST_P(Profiled, StepsHaveTheirEdgesAndBytes) {
  load(kDiamond);
  const runtime::RunRecord& run = record();
  ASSERT_EQ(run.details.size(), 4);
  constexpr int64_t kMatrix = int64_t{16} * 16 * 4;
  EXPECT_THAT(run.details[0].inputs, ElementsAre(0));
  EXPECT_THAT(run.details[0].sources, IsEmpty());
  EXPECT_THAT(run.details[1].sources, ElementsAre(0));
  EXPECT_THAT(run.details[2].sources, ElementsAre(0));
  EXPECT_THAT(run.details[1].outputs, ElementsAre(0));
  EXPECT_THAT(run.details[2].outputs, IsEmpty());
  EXPECT_THAT(run.details.back().outputs, ElementsAre(1));
  EXPECT_THAT(run.details.back().sources, ElementsAre(1, 2));
  EXPECT_GE(run.details[0].read_bytes, 2 * kMatrix) << "the weight counts too";
  EXPECT_EQ(run.details[1].read_bytes, kMatrix);
  EXPECT_EQ(run.details[1].written_bytes, kMatrix);

  std::vector<int64_t> in_use;
  for (const runtime::RunRecord::Event& event : run.events) {
    if (event.span.activity == backend::Activity::step) in_use.push_back(event.arena_bytes);
  }
  EXPECT_THAT(in_use, ElementsAre(kMatrix, kMatrix, 2 * kMatrix, kMatrix));
}

TEST_P(Profiled, EdgesLeadIntoALoopRoundItAndOut) {
  load(kRepeatedSum, "int64[] {3}");
  const runtime::RunRecord& run = record();
  ASSERT_EQ(run.details.size(), 3);
  EXPECT_EQ(run.details[1].runs, 3);
  EXPECT_THAT(run.details[1].sources, ElementsAre(0, 1));
  EXPECT_THAT(run.details[2].sources, ElementsAre(1));
}

TEST_P(Profiled, ALongLoopKeepsItsSumsButNotEveryEvent) {
  constexpr int64_t kCount = 40'000;
  load(kRepeatedSum, cat("int64[] {", kCount, "}"));
  const runtime::RunRecord& run = record();
  EXPECT_FALSE(run.has_all_events);
  EXPECT_LT(run.events.size(), runtime::RunRecord::kMostEvents + 100);
  ASSERT_EQ(run.details.size(), 3);
  EXPECT_EQ(run.details[1].runs, kCount);

  double counted = 0;
  for (const runtime::StepRecord& step : run.steps) counted += step.seconds;
  for (const auto& [what, seconds] : run.overheads) counted += seconds;
  EXPECT_LE(counted, run.seconds) << "nothing is counted twice";
}

INSTANTIATE_TEST_SUITE_P(OnTheHost, Profiled, ::testing::Values("cpu", "reference"));

}  // namespace
}  // namespace sprat::testing
