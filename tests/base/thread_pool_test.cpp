#include "base/thread_pool.h"

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <latch>
#include <set>
#include <thread>
#include <vector>

#include "harness/errors.h"

namespace sprat {
namespace {

using ::testing::Each;

std::vector<int> visits_of(ThreadPool& pool, int64_t count) {
  std::vector<int> visits(count);
  pool.parallel_for(count, [&](int64_t index, int) { ++visits[index]; });
  return visits;
}

// Each task waits for all the others, so the job ends only if every thread takes part.
std::set<int> threads_that_meet(ThreadPool& pool) {
  std::latch meeting(pool.threads());
  std::vector<int> threads(pool.threads());
  pool.parallel_for(pool.threads(), [&](int64_t index, int thread) {
    threads[index] = thread;
    meeting.arrive_and_wait();
  });
  return {threads.begin(), threads.end()};
}

// How many threads of this process are running or waiting for a processor.
int runnable_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    count += status.find(") R ") != std::string::npos;
  }
  return count;
}

TEST(ThreadPool, VisitsEachIndexOnce) {
  for (const int threads : {1, 2, 3, 7}) {
    ThreadPool pool(threads);
    for (const int64_t count : {0, 1, 2, 3, 6, 7, 8, 97, 10007}) {
      EXPECT_THAT(visits_of(pool, count), Each(1)) << threads << " threads, " << count << " tasks";
    }
  }
}

TEST(ThreadPool, GivesEachThreadItsOwnNumber) {
  ThreadPool pool(4);
  EXPECT_EQ(threads_that_meet(pool), (std::set{0, 1, 2, 3}));
}

TEST(ThreadPool, NeverRunsTwoTasksUnderOneNumber) {
  ThreadPool pool(3);
  std::vector<std::atomic<int>> inside(pool.threads());
  std::atomic<int> clashes = 0;
  pool.parallel_for(3000, [&](int64_t index, int thread) {
    clashes += inside.at(thread)++;
    if (index % 100 == 0) std::this_thread::yield();
    --inside[thread];
  });
  EXPECT_EQ(clashes, 0);
}

TEST(ThreadPool, AJobSeesWhatTheLastOneWrote) {
  ThreadPool pool(3);
  std::vector<int> from(16);
  std::vector<int> to(16);
  for (int round = 0; round < 500; ++round) {
    pool.parallel_for(16, [&](int64_t index, int) { to[index] = from[15 - index] + 1; });
    std::swap(from, to);
  }
  EXPECT_THAT(from, Each(500));
}

TEST(ThreadPool, ServesManyCallersAtOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  callers.reserve(8);
  for (int caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&] {
      for (int job = 0; job < 100; ++job) EXPECT_THAT(visits_of(pool, 31), Each(1));
    });
  }
}

TEST(ThreadPool, AJobWithinAJobRunsOnItsCaller) {
  ThreadPool pool(2);
  std::atomic<int> on_caller = 0;
  pool.parallel_for(4, [&](int64_t, int) {
    const std::thread::id caller = std::this_thread::get_id();
    pool.parallel_for(5, [&](int64_t, int) { on_caller += std::this_thread::get_id() == caller; });
  });
  EXPECT_EQ(on_caller, 20);
}

TEST(ThreadPool, IdleWorkersSleepAndWakeForTheNextJob) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(threads_that_meet(pool).size(), 3);
    int polls = 0;
    for (; runnable_threads() > 1 && polls < 10000; ++polls) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    EXPECT_LT(polls, 10000) << "the workers never stopped spinning";
  }
}

TEST(ThreadPool, StartsNewWorkersAfterAFork) {
  auto pool = std::make_unique<ThreadPool>(3);
  ASSERT_EQ(threads_that_meet(*pool).size(), 3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // So that a deadlock fails the test.
    const bool all_met = threads_that_meet(*pool).size() == 3;
    pool.reset();
    _exit(all_met ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(threads_that_meet(*pool).size(), 3);
}

TEST(ThreadPool, FollowsTheAffinityMaskByDefault) {
  int threads = 0;
  std::jthread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    threads = ThreadPool(0).threads();
  }).join();
  EXPECT_EQ(threads, 1);
}

TEST(ThreadPool, RefusesACountOutOfRange) {
  EXPECT_EQ(testing::error_of([] { ThreadPool(-1).threads(); }),
            "invalid_argument: threads: expected a number from 1 to 1024, got -1");
  EXPECT_EQ(testing::error_of([] { ThreadPool(1025).threads(); }),
            "invalid_argument: threads: expected a number from 1 to 1024, got 1025");
}

}  // namespace
}  // namespace sprat
