#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "base/signal.h"

namespace sprat {
namespace {

// Longer than the serial gaps within a run and between back-to-back runs; waking costs about 50 us.
constexpr auto kSpinTime = std::chrono::microseconds(500);

void pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Counts the forks that led to this process.
std::atomic<int>& fork_count() {
  static std::atomic<int> count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : shares_(threads) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    forget_workers_after_fork();
    if (!workers_) return;
    stopping_ = true;
    wake();
    for (std::thread& thread : workers_->threads) thread.join();
  }

  // False if another job has the pool.
  bool try_run(int64_t count, const void* context, Function function) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const std::unique_ptr<std::atomic<bool>, Vacate> tenancy(&busy_);
    forget_workers_after_fork();
    if (!started_) start_workers();

    context_ = context;
    function_ = function;
    signal_ = current_signal();
    const auto threads = static_cast<int64_t>(shares_.size());
    for (int64_t t = 0; t < threads; ++t) {
      shares_[t].range.store(pack(count * t / threads, count * (t + 1) / threads), std::memory_order_relaxed);
    }
    gate_.fetch_add(kNextJob | kOpen);
    if (sleepers_ > 0) wake();

    work(0);
    // Only workers that came in are waited for, so one that is asleep or descheduled delays nobody.
    gate_.fetch_and(~kOpen);
    for (int spins = 0; gate_.load(std::memory_order_acquire) & kInside;) {
      if (spins < kSpinsBeforeYield) {
        ++spins;
        pause();
      } else {
        signal_is_due();  // Only this thread can learn of an interruption, and tell the workers.
        std::this_thread::yield();
      }
    }
    return true;
  }

 private:
  // The gate: the job's number, whether workers may still come in, and how many are inside.
  static constexpr uint64_t kInside = 0xffff;
  static constexpr uint64_t kOpen = 0x10000;
  static constexpr uint64_t kNextJob = 0x20000;
  static constexpr int kSpinsBeforeYield = 2000;

  // The indices that a thread has yet to do. It takes from the front and helpers from the back, so each
  // keeps to neighbouring data.
  struct alignas(kAlignment) Share {
    std::atomic<uint64_t> range;
  };

  struct Workers {
    std::vector<std::thread> threads;
    std::mutex mutex;
    std::condition_variable wakeup;
  };

  struct Vacate {
    void operator()(std::atomic<bool>* busy) const { busy->store(false, std::memory_order_release); }
  };

  static uint64_t pack(int64_t begin, int64_t end) { return static_cast<uint64_t>(begin << 32 | end); }

  void work(int thread) {
    const TaskScope scope(signal_);
    for (size_t step = 0; step < shares_.size(); ++step) {
      std::atomic<uint64_t>& share = shares_[(thread + step) % shares_.size()].range;
      uint64_t range = share.load(std::memory_order_relaxed);
      while (true) {
        const auto begin = static_cast<int64_t>(range >> 32);
        const auto end = static_cast<int64_t>(range & 0xffffffff);
        if (begin == end) break;
        if (signal_ != nullptr && signal_is_due()) return;
        const uint64_t rest = step == 0 ? pack(begin + 1, end) : pack(begin, end - 1);
        if (!share.compare_exchange_weak(range, rest, std::memory_order_relaxed)) continue;
        function_(context_, step == 0 ? begin : end - 1, thread);
        range = share.load(std::memory_order_relaxed);
      }
    }
  }

  void serve(int thread) {
    uint64_t seen_job = 0;
    while (true) {
      uint64_t gate = await_job_after(seen_job);
      if (stopping_) return;
      while ((gate & kOpen) && !gate_.compare_exchange_weak(gate, gate + 1)) pause();
      seen_job = gate / kNextJob;
      if (gate & kOpen) {
        work(thread);
        gate_.fetch_sub(1, std::memory_order_release);
      }
    }
  }

  uint64_t await_job_after(uint64_t seen_job) {
    uint64_t gate = 0;
    const auto ready = [&] {
      gate = gate_.load();
      return gate / kNextJob != seen_job || stopping_;
    };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int spins = 0; spins < kSpinsBeforeYield; ++spins) {
        if (ready()) return gate;
        pause();
      }
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);

    std::unique_lock lock(workers_->mutex);
    ++sleepers_;
    workers_->wakeup.wait(lock, ready);
    --sleepers_;
    return gate;
  }

  void wake() {
    // Taking the lock waits out a worker that has found no job but is not asleep yet.
    { const std::lock_guard lock(workers_->mutex); }
    workers_->wakeup.notify_all();
  }

  // After a bad_alloc, the next job starts those that are missing.
  void start_workers() {
    if (!workers_) workers_ = std::make_unique<Workers>();
    try {
      for (size_t t = workers_->threads.size() + 1; t < shares_.size(); ++t) {
        workers_->threads.emplace_back([this, t] { serve(static_cast<int>(t)); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that exist take over the others' shares.
    }
    started_ = true;
  }

  // A child process has none of its parent's threads, and cannot even destroy what they were waiting on.
  void forget_workers_after_fork() {
    const int forks = fork_count().load(std::memory_order_relaxed);
    if (forks == forks_) return;
    forks_ = forks;
    [[maybe_unused]] const Workers* abandoned = workers_.release();
    sleepers_ = 0;
    started_ = false;
  }

  alignas(kAlignment) std::atomic<uint64_t> gate_ = 0;
  const void* context_ = nullptr;
  Function function_ = nullptr;
  const Signal* signal_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(kAlignment) std::vector<Share> shares_;
  std::unique_ptr<Workers> workers_;
  std::atomic<int> sleepers_ = 0;
  bool started_ = false;
  int forks_ = fork_count();
  alignas(kAlignment) std::atomic<bool> busy_ = false;
};

ThreadPool::ThreadPool(int threads) : threads_(threads == 0 ? available_threads() : threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(ErrorCode::invalid_argument, "threads: expected a number from 1 to ", kMaxThreads, ", got ",
         threads);
  }
  if (threads_ > 1) crew_ = std::make_unique<Crew>(threads_);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(int64_t count, const void* context, Function function) {
  const Signal* signal = current_signal();
  const bool shared = crew_ && count > 1 && count <= INT32_MAX && crew_->try_run(count, context, function);
  if (!shared) {
    const TaskScope scope(signal);
    for (int64_t index = 0; index < count && (signal == nullptr || !signal_is_due()); ++index) {
      function(context, index, 0);
    }
  }
  // A signal that was due for any task is due still, so work left undone never passes for a result.
  if (signal != nullptr) check_signal();
}

}  // namespace sprat
