// Ending a call of QNN's early. Our signals are polled and QNN's are raised, so a thread does one for the
// other.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/qnn/device/abi.h"
#include "base/signal.h"

namespace sprat::qnn {

/// Safe from any thread. Its own starts with the first call that has a signal, and sleeps between calls.
class SignalRelay {
 public:
  SignalRelay(const abi::Calls& calls, abi::Handle backend) : calls_(calls), backend_(backend) {}
  ~SignalRelay();

  /// Passes on this thread's signal while it lives.
  class Watch {
   public:
    explicit Watch(SignalRelay& relay);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    /// Null if this thread has no signal, or QNN has none to give.
    abi::Handle handle() const { return theirs_; }

   private:
    friend class SignalRelay;
    SignalRelay& relay_;
    const Signal* ours_;
    abi::Handle theirs_ = nullptr;
    Watch* next_ = nullptr;
  };

 private:
  void poll();

  const abi::Calls& calls_;
  abi::Handle backend_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// A list through the callers' stacks, so that a run allocates nothing.
  Watch* watches_ = nullptr;
  bool lacks_signals_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace sprat::qnn
