// Ending a compile, load or run early.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace sprat {

/// It serves one call at a time.
class Signal {
 public:
  using Clock = std::chrono::steady_clock;

  /// Ends the call that uses it, and every later one until reset(). Safe from any thread, and from a handler
  /// of a POSIX signal.
  void abort() { state_.fetch_or(kAborting | kCallAborted); }
  /// For later calls. One that was aborted stays so, since it may have skipped work already.
  void reset() { state_.fetch_and(~kAborting); }
  /// For each later call, from its start. Zero means none. Safe from any thread.
  void set_timeout(Clock::duration timeout) { timeout_.store(timeout, std::memory_order_relaxed); }

  /// Whether the call in progress must end; once true, it stays so for that call. Cheap, and safe from any
  /// thread that works for it.
  bool is_due() const;
  /// Throws aborted or timed_out if it must.
  void check() const;

  /// Holds a signal for one whole call, which may move to another thread.
  class Claim {
   public:
    /// Null is allowed. Throws invalid_argument if another call is using it.
    explicit Claim(Signal* signal);
    Signal* signal() const { return signal_.get(); }
    /// Ends this call, and no later one. Safe from any thread.
    void abort_call() const {
      if (signal_) signal_->state_.fetch_or(kCallAborted);
    }

   private:
    struct Release {
      void operator()(Signal* signal) const;
    };
    std::unique_ptr<Signal, Release> signal_;
  };

 private:
  friend class SignalScope;
  static constexpr unsigned kAborting = 1;
  static constexpr unsigned kCallAborted = 2;

  std::atomic<unsigned> state_ = 0;
  std::atomic<bool> in_use_ = false;
  std::atomic<Clock::duration> timeout_ = Clock::duration::zero();
  Clock::time_point deadline_ = Clock::time_point::max();
};

class SignalScope;

/// What a thread's work answers to. The scopes below set it, and put the earlier one back.
struct ThreadSignal {
  const Signal* signal = nullptr;
  /// Null on the pool's workers.
  SignalScope* scope = nullptr;
  bool in_task = false;
};

/// Makes a claimed signal that of this thread, and so of the thread pool's tasks that it starts. Long work
/// anywhere in the library calls check_signal, so none has to pass a signal along.
class SignalScope {
 public:
  /// `interrupted`, if any, is asked on this thread alone, every 20 ms of long work. True aborts this call,
  /// even one without a signal, and no later one. It must not throw. That is how Python's Ctrl-C gets in.
  explicit SignalScope(const Signal::Claim& claim, std::function<bool()> interrupted = {});
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();

 private:
  friend bool signal_is_due();
  bool is_interrupted();

  Signal spare_;
  Signal* signal_;
  std::function<bool()> interrupted_;
  Signal::Clock::time_point next_poll_;
  ThreadSignal outer_;
};

/// How the thread pool lends its caller's signal to a thread that runs tasks.
class TaskScope {
 public:
  explicit TaskScope(const Signal* signal);
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope();

 private:
  ThreadSignal outer_;
};

/// This thread's, or null.
const Signal* current_signal();
/// A long task of the pool asks this, and may then return with its work undone: the pool throws for it.
bool signal_is_due();
/// Throws aborted or timed_out if this thread's signal is due. Within a task of the pool, it does nothing.
/// A handler that swallows errors calls it first, which throws those two again.
void check_signal();

/// A memcpy that calls check_signal as it goes. With no bytes, the pointers may be null.
void copy_checking_signal(const std::byte* from, int64_t bytes, std::byte* to);

/// Calls check_signal once in so much work, for a loop whose turns are too short to call it in each.
class SignalMeter {
 public:
  /// `work` is in elements, or the like.
  void add(int64_t work = 1) {
    left_ -= work;
    if (left_ > 0) return;
    left_ = kInterval;
    check_signal();
  }

 private:
  // A millisecond or two of the slowest plain loop, and still far more than a check costs in the quickest.
  static constexpr int64_t kInterval = 16384;
  int64_t left_ = kInterval;
};

}  // namespace sprat
