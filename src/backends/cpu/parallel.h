// Splitting work between threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "base/thread_pool.h"

namespace sprat::cpu {

/// Into how many tasks to cut work that would take one thread about `cycles`.
inline int64_t task_count(int threads, int64_t cycles) {
  // Handing over a task, and the cache lines that it touches, costs a good part of this.
  constexpr int64_t kLeastCycles = 8000;
  // Enough that the others can take over from a thread that is slow.
  constexpr int64_t kTasksForEachThread = 16;
  const int64_t tasks =
      threads == 1 ? 1 : std::clamp<int64_t>(cycles / kLeastCycles, 1, threads * kTasksForEachThread);
  return tasks < threads ? tasks : tasks / threads * threads;
}

/// A signal is heard between tasks, so none is meant to be longer than this. It takes a millisecond or two
/// even where an estimate is fifty times too low, as one is for pages that are touched for the first time.
inline constexpr int64_t kMostTaskCycles = 128'000;

/// Calls `body(begin, end)`, or `body(begin, end, thread)`, for ranges that together make [0, count).
/// If one item can be long by itself, `body` asks signal_is_due within it.
template <class Body>
void for_ranges(ThreadPool& pool, int64_t count, int64_t cycles_each, const Body& body) {
  const int64_t cycles = count * cycles_each;
  const int64_t tasks =
      std::min(count, std::max(task_count(pool.threads(), cycles), cycles / kMostTaskCycles));
  pool.parallel_for(tasks, [&](int64_t task, [[maybe_unused]] int thread) {
    const int64_t begin = count * task / tasks;
    const int64_t end = count * (task + 1) / tasks;
    if constexpr (std::is_invocable_v<Body, int64_t, int64_t>) {
      body(begin, end);
    } else {
      body(begin, end, thread);
    }
  });
}

}  // namespace sprat::cpu
