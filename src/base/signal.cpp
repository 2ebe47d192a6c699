#include "base/signal.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace sprat {
namespace {

// Often enough to feel immediate, and seldom enough that waiting for Python's lock costs a run little.
constexpr std::chrono::milliseconds kPollInterval{20};
// About a millisecond, if the pages are new.
constexpr int64_t kBytesCopiedAtOnce = 1 << 20;

thread_local ThreadSignal this_threads;

}  // namespace

bool Signal::is_due() const {
  return (state_.load(std::memory_order_relaxed) & kCallAborted) != 0 ||
         (deadline_ != Clock::time_point::max() && Clock::now() >= deadline_);
}

void Signal::check() const {
  if (!is_due()) return;
  if (state_ & kCallAborted) fail(ErrorCode::aborted, "the call was aborted");
  fail(ErrorCode::timed_out, "the call ran past its signal's timeout");
}

Signal::Claim::Claim(Signal* signal) {
  if (signal == nullptr) return;
  if (signal->in_use_.exchange(true, std::memory_order_acquire)) {
    fail(ErrorCode::invalid_argument,
         "the signal is in use by another call; wait for that, or make a second signal");
  }
  signal_.reset(signal);
  unsigned aborted_and_reset = kCallAborted;
  signal->state_.compare_exchange_strong(aborted_and_reset, 0);

  const Clock::duration timeout = signal->timeout_.load(std::memory_order_relaxed);
  signal->deadline_ = Clock::time_point::max();
  if (timeout == Clock::duration::zero()) return;
  const Clock::time_point now = Clock::now();
  if (timeout < signal->deadline_ - now) signal->deadline_ = now + timeout;
}

void Signal::Claim::Release::operator()(Signal* signal) const {
  signal->in_use_.store(false, std::memory_order_release);
}

SignalScope::SignalScope(const Signal::Claim& claim, std::function<bool()> interrupted)
    : signal_(claim.signal()), interrupted_(std::move(interrupted)), outer_(this_threads) {
  if (interrupted_) {
    next_poll_ = Signal::Clock::now() + kPollInterval;
    if (signal_ == nullptr) signal_ = &spare_;
  }
  this_threads = {.signal = signal_, .scope = this};
}

SignalScope::~SignalScope() { this_threads = outer_; }

bool SignalScope::is_interrupted() {
  if (!interrupted_ || Signal::Clock::now() < next_poll_) return false;
  // The hook may call the library, and such a call is no part of this one.
  const ThreadSignal own = std::exchange(this_threads, {});
  const bool answer = interrupted_();
  this_threads = own;
  if (answer) signal_->state_.fetch_or(Signal::kCallAborted);
  next_poll_ = Signal::Clock::now() + kPollInterval;
  return answer;
}

TaskScope::TaskScope(const Signal* signal) : outer_(this_threads) {
  this_threads.signal = signal;
  this_threads.in_task = true;
}

TaskScope::~TaskScope() { this_threads = outer_; }

const Signal* current_signal() { return this_threads.signal; }

bool signal_is_due() {
  const ThreadSignal own = this_threads;
  if (own.signal == nullptr) return false;
  return own.signal->is_due() || (own.scope != nullptr && own.scope->is_interrupted());
}

void check_signal() {
  if (signal_is_due() && !this_threads.in_task) this_threads.signal->check();
}

void copy_checking_signal(const std::byte* from, int64_t bytes, std::byte* to) {
  const int64_t piece = current_signal() != nullptr ? kBytesCopiedAtOnce : bytes;
  for (int64_t done = 0; done < bytes; done += piece) {
    if (done > 0 && signal_is_due()) return check_signal();
    std::copy_n(from + done, std::min(piece, bytes - done), to + done);
  }
}

}  // namespace sprat
