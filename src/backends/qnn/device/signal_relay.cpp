#include "backends/qnn/device/signal_relay.h"

#include <array>

#include "backends/qnn/device/complaints.h"

namespace sprat::qnn {
namespace {

// Soon enough to feel immediate, and longer than most runs, which then never wake the thread twice.
constexpr std::chrono::milliseconds kRelayInterval{5};

}  // namespace

SignalRelay::~SignalRelay() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void SignalRelay::poll() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    // Raising fails until the call has begun, so it is tried again each time.
    const Complaints expected(calls_);
    for (const Watch* watch = watches_; watch; watch = watch->next_) {
      if (watch->ours_->is_due()) calls_.raise_signal(watch->theirs_);
    }
    if (watches_) {
      changed_.wait_for(lock, kRelayInterval);
    } else {
      changed_.wait(lock);
    }
  }
}

SignalRelay::Watch::Watch(SignalRelay& relay) : relay_(relay), ours_(current_signal()) {
  if (!ours_ || !relay.calls_.create_signal) return;
  const std::lock_guard lock(relay.mutex_);
  if (relay.lacks_signals_) return;

  // Without one of QNN's, the signal is still checked before and after the call.
  const Complaints expected(relay.calls_);
  const abi::Setting aborts = {abi::kSignalAborts};
  const std::array<const abi::Setting*, 2> settings = {&aborts};
  abi::Handle made = nullptr;
  if (const abi::Status status = relay.calls_.create_signal(relay.backend_, settings.data(), &made)) {
    relay.lacks_signals_ = static_cast<uint16_t>(status) == abi::kNotSupported;
    return;
  }
  try {
    if (!relay.thread_.joinable()) relay.thread_ = std::thread([&relay] { relay.poll(); });
  } catch (const std::exception&) {
    relay.calls_.free_signal(made);
    return;
  }
  theirs_ = made;
  next_ = relay.watches_;
  relay.watches_ = this;
  if (!next_) relay.changed_.notify_one();
}

SignalRelay::Watch::~Watch() {
  if (!theirs_) return;
  const std::lock_guard lock(relay_.mutex_);
  Watch** link = &relay_.watches_;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  relay_.calls_.free_signal(theirs_);
}

}  // namespace sprat::qnn
