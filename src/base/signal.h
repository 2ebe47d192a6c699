// Ending a compile, load or run early.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

namespace sprat {

/// It serves one call at a time.
class Signal {
 public:
  using Clock = std::chrono::steady_clock;

  /// Ends the call that uses it, and every later one until reset(). Safe from any thread, and from a handler
  /// of a POSIX signal.
  void abort() { aborted_.store(true, std::memory_order_relaxed); }
  void reset() { aborted_.store(false, std::memory_order_relaxed); }
  /// For each later call, from its start. Zero means none. Safe from any thread.
  void set_timeout(Clock::duration timeout) { timeout_.store(timeout, std::memory_order_relaxed); }

  /// Whether the call in progress must end. Cheap, and safe from any thread that works for it.
  bool is_due() const;
  /// Throws aborted or timed_out if it must.
  void check() const;

  /// Holds a signal for one whole call, which may move to another thread.
  class Claim {
   public:
    /// Null is allowed. Throws invalid_argument if another call is using it.
    explicit Claim(Signal* signal);
    Signal* signal() const { return signal_.get(); }

   private:
    struct Release {
      void operator()(Signal* signal) const;
    };
    std::unique_ptr<Signal, Release> signal_;
  };

 private:
  std::atomic<bool> aborted_ = false;
  std::atomic<bool> in_use_ = false;
  std::atomic<Clock::duration> timeout_ = Clock::duration::zero();
  Clock::time_point deadline_ = Clock::time_point::max();
};

/// Makes a claimed signal that of this thread, and so of the thread pool's tasks that it starts. Long work
/// anywhere in the library calls check_signal, so none has to pass a signal along.
class SignalScope {
 public:
  /// `interrupted`, if any, is asked on this thread alone, every few milliseconds of long work. True aborts
  /// the call. It must not throw. That is how Python's Ctrl-C gets in.
  explicit SignalScope(const Signal::Claim& claim, std::function<bool()> interrupted = {});
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();

 private:
  friend bool signal_is_due();
  friend const Signal* current_signal();

  Signal* signal_;
  std::function<bool()> interrupted_;
  Signal::Clock::time_point next_poll_;
  SignalScope* outer_;
};

/// This thread's, or null.
const Signal* current_signal();
bool signal_is_due();
/// Throws aborted or timed_out if this thread's signal is due.
void check_signal();

}  // namespace sprat
