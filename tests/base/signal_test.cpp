// Signals, alone and through the thread pool; and the log.
#include "base/signal.h"

#include <gmock/gmock.h>

#include <latch>
#include <optional>
#include <thread>
#include <vector>

#include "base/log.h"
#include "base/thread_pool.h"
#include "harness/errors.h"

namespace sprat {
namespace {

using namespace std::chrono_literals;
using testing::error_of;
using ::testing::StartsWith;

constexpr std::string_view kAborted = "aborted: the call was aborted";

template <class Work>
std::string call_with(Signal* signal, const Work& work, std::function<bool()> interrupted = {}) {
  return error_of([&] {
    const Signal::Claim claim(signal);
    const SignalScope scope(claim, std::move(interrupted));
    work();
  });
}

TEST(Signal, AbortsEveryCallUntilItIsReset) {
  Signal signal;
  EXPECT_EQ(call_with(&signal, check_signal), "no error");
  signal.abort();
  EXPECT_EQ(call_with(&signal, check_signal), kAborted);
  EXPECT_EQ(call_with(&signal, check_signal), kAborted);
  EXPECT_EQ(error_of(check_signal), "no error") << "it outlived its scope";
  const auto with_a_call_inside = [] {
    EXPECT_EQ(call_with(nullptr, check_signal), "no error");
    check_signal();
  };
  EXPECT_EQ(call_with(&signal, with_a_call_inside), kAborted);
  signal.reset();
  EXPECT_EQ(call_with(&signal, check_signal), "no error");
}

TEST(Signal, EachCallHasItsOwnTimeout) {
  Signal signal;
  signal.set_timeout(1ms);
  EXPECT_THAT(call_with(&signal, [] { std::this_thread::sleep_for(2ms), check_signal(); }),
              StartsWith("timed_out"));
  for (const Signal::Clock::duration timeout :
       {Signal::Clock::duration(1h), Signal::Clock::duration::max(), Signal::Clock::duration::zero()}) {
    signal.set_timeout(timeout);
    EXPECT_EQ(call_with(&signal, check_signal), "no error");
  }
}

TEST(Signal, ServesOneCallAtATime) {
  Signal signal;
  std::optional<Signal::Claim> claim(&signal);
  EXPECT_THAT(call_with(&signal, check_signal), StartsWith("invalid_argument: the signal is in use"));
  EXPECT_THAT(call_with(&signal, check_signal), StartsWith("invalid_argument")) << "the refusal freed it";
  std::jthread([moved = std::move(*claim)] {}).join();
  EXPECT_EQ(call_with(&signal, check_signal), "no error");
}

TEST(SignalInThreadPool, NoTaskStartsAfterAnAbortAndAResetDoesNotHideThat) {
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    Signal signal;
    std::atomic<int> started = 0;
    std::atomic<int> late = 0;
    std::atomic<bool> aborted = false;
    const auto task = [&](int64_t, int) {
      late += aborted;
      if (++started != 50) return;
      signal.abort();
      aborted = true;
      check_signal();  // It must not throw here.
      signal.reset();
    };
    EXPECT_EQ(call_with(&signal, [&] { pool.parallel_for(100'000, task); }), kAborted);
    EXPECT_LT(late, threads);

    started = 50;
    EXPECT_EQ(call_with(&signal, [&] { pool.parallel_for(1000, task); }), "no error");
    EXPECT_EQ(started, 1050);
  }
}

TEST(SignalInThreadPool, AJobWithinAJobLeavesTheThrowingToTheOuterOne) {
  ThreadPool pool(2);
  Signal signal;
  std::atomic<int> inner_tasks = 0;
  const auto outer = [&](int64_t, int) {
    signal.abort();
    pool.parallel_for(5, [&](int64_t, int) { ++inner_tasks; });
  };
  EXPECT_EQ(call_with(&signal, [&] { pool.parallel_for(4, outer); }), kAborted);
  EXPECT_EQ(inner_tasks, 0);
}

TEST(SignalInThreadPool, OnlyTheCallerIsAskedForAnInterruptionEvenWhileItWaits) {
  Signal own;
  for (Signal* signal : {&own, static_cast<Signal*>(nullptr)}) {
    ThreadPool pool(2);
    std::latch both_began(2);
    std::atomic<int> asked = 0;
    const auto interrupted = [&, caller = std::this_thread::get_id()] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      return both_began.try_wait() && ++asked == 2;
    };
    const auto task = [&](int64_t, int thread) {
      both_began.arrive_and_wait();
      while (thread != 0 && !signal_is_due()) std::this_thread::yield();
    };
    EXPECT_EQ(call_with(
                  signal, [&] { pool.parallel_for(2, task); }, interrupted),
              kAborted);
    EXPECT_EQ(asked, 2);
    EXPECT_EQ(call_with(signal, check_signal), "no error");
  }
}

TEST(Signal, ALongCopyIsWholeOrEndsEarly) {
  const std::vector from((3 << 20) + 5, std::byte{1});
  std::vector<std::byte> to(from.size());
  const auto copy = [&] { copy_checking_signal(from.data(), std::ssize(from), to.data()); };
  Signal signal;
  signal.abort();
  EXPECT_EQ(call_with(&signal, copy), kAborted);
  EXPECT_EQ(to[1 << 20], std::byte{0});
  signal.reset();
  EXPECT_EQ(call_with(&signal, copy), "no error");
  EXPECT_TRUE(to == from);
}

TEST(Log, GoesToTheSinkByLevelFromAnyThreadAndElseToStandardError) {
  std::vector<std::string> heard;
  set_log_sink([&](LogLevel, const std::string& message) { heard.push_back(message); }, LogLevel::info);
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        log_message(LogLevel::info, "heard");
        log_message(LogLevel::debug, "too slight");
      });
    }
  }
  set_log_sink({}, LogLevel::debug);
  ::testing::internal::CaptureStderr();
  log_message(LogLevel::warning, "100%s slower");
  log_message(LogLevel::info, "too slight");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "sprat: 100%s slower\n");
  EXPECT_EQ(heard, std::vector<std::string>(4, "heard"));
}

}  // namespace
}  // namespace sprat
