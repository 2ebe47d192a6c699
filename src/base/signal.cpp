#include "base/signal.h"

#include "base/error.h"

namespace sprat {
namespace {

// Often enough to feel immediate, and seldom enough that waiting for Python's lock costs a run nothing.
constexpr std::chrono::milliseconds kPollInterval{20};

thread_local SignalScope* innermost_scope = nullptr;

}  // namespace

bool Signal::is_due() const {
  return aborted_.load(std::memory_order_relaxed) ||
         (deadline_ != Clock::time_point::max() && Clock::now() >= deadline_);
}

void Signal::check() const {
  if (aborted_.load(std::memory_order_relaxed)) fail(ErrorCode::aborted, "the call was aborted");
  if (is_due()) fail(ErrorCode::timed_out, "the call ran past its signal's timeout");
}

Signal::Claim::Claim(Signal* signal) {
  if (signal == nullptr) return;
  if (signal->in_use_.exchange(true, std::memory_order_acquire)) {
    fail(ErrorCode::invalid_argument,
         "the signal is in use by another call; wait for that, or make a second signal");
  }
  signal_.reset(signal);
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
    : signal_(claim.signal()), interrupted_(std::move(interrupted)), outer_(innermost_scope) {
  if (interrupted_) next_poll_ = Signal::Clock::now() + kPollInterval;
  innermost_scope = this;
}

SignalScope::~SignalScope() { innermost_scope = outer_; }

const Signal* current_signal() { return innermost_scope != nullptr ? innermost_scope->signal_ : nullptr; }

bool signal_is_due() {
  SignalScope* scope = innermost_scope;
  if (scope == nullptr || scope->signal_ == nullptr) return false;
  if (scope->signal_->is_due()) return true;
  if (!scope->interrupted_ || Signal::Clock::now() < scope->next_poll_) return false;
  if (scope->interrupted_()) scope->signal_->abort();
  scope->next_poll_ = Signal::Clock::now() + kPollInterval;
  return scope->signal_->is_due();
}

void check_signal() {
  if (!signal_is_due()) return;
  current_signal()->check();
  fail(ErrorCode::aborted, "the call was aborted");  // The signal was reset in between.
}

}  // namespace sprat
