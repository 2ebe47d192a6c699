// QNN's log, backend and device: made once, in that order, and freed in reverse.
#pragma once

#include <atomic>
#include <memory>

#include "backends/qnn/device/library.h"
#include "backends/qnn/device/signal_relay.h"
#include "backends/qnn/options.h"

namespace sprat::qnn {

/// Frees a handle of QNN's.
struct Release {
  void operator()(abi::Handle handle) const;

  abi::Status (*call)(abi::Handle) = nullptr;
  /// Instead of `call`.
  abi::Status (*call_with_profile)(abi::Handle, abi::Handle) = nullptr;
  std::atomic<int64_t>* count = nullptr;
};
using Owned = std::unique_ptr<void, Release>;

class Device {
 public:
  explicit Device(const Options& chosen);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  abi::Handle backend() const { return backend_.get(); }
  abi::Handle handle() const { return device_.get(); }
  SignalRelay& relay() const { return *relay_; }

  /// For this SoC, whichever others are open.
  abi::Status validate(const abi::Op& op) const;
  abi::Setting priority() const;
  Owned own_context(abi::Handle context) const {
    return {context, {.call_with_profile = calls.free_context}};
  }

  const Options options;
  const Soc& soc;
  const Library library;
  const abi::Calls& calls;

 private:
  Owned create_device() const;
  void vote_for_clocks();
  void withdraw_vote();

  Owned log_;
  Owned backend_;
  Owned device_;
  std::unique_ptr<SignalRelay> relay_;
  const abi::ClockCalls* clocks_ = nullptr;
  uint32_t voter_ = 0;
};

inline abi::Setting htp_setting(const void* setting) {
  return {abi::kHtpSetting, reinterpret_cast<uintptr_t>(setting)};
}

}  // namespace sprat::qnn
