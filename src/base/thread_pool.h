// The threads that kernels run on.
#pragma once

#include <cstdint>
#include <memory>

namespace sprat {

/// How many threads this process can keep busy, given its affinity mask and its cgroup's quota.
int available_threads();

/// Workers spin briefly after a job and then sleep. They start with the first job that needs them, and
/// again in the child of a `fork`.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  /// `threads` counts the caller's own; 0 means available_threads().
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Calls `task(index, thread)` for each index below `count`, and returns when all are done. `thread` is
  /// below threads(), and no two tasks of one call have the same at once. Each thread starts on its own
  /// run of indices, then helps the others. If the pool is busy, the caller does all the work itself.
  /// It allocates nothing once the workers are up. `task` must not throw. Once the caller's signal is due, it
  /// starts no more tasks, and throws when those in progress are done.
  template <class Task>
  void parallel_for(int64_t count, const Task& task) {
    run(count, &task, [](const void* context, int64_t index, int thread) {
      (*static_cast<const Task*>(context))(index, thread);
    });
  }

 private:
  using Function = void (*)(const void* context, int64_t index, int thread);
  class Crew;

  void run(int64_t count, const void* context, Function function);

  int threads_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace sprat
