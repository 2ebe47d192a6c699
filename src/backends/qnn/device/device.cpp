#include "backends/qnn/device/device.h"

#include <array>
#include <mutex>

#include "backends/qnn/device/complaints.h"
#include "backends/qnn/device/npu.h"
#include "base/exiting.h"

namespace sprat::qnn {
namespace {

std::atomic<int64_t> backends_created;
std::atomic<int64_t> backends_freed;
std::atomic<int64_t> devices_created;
std::atomic<int64_t> devices_freed;

// QNN's validator takes no device: it judges for the SoC of the last one that the process made, even if that
// has been freed. So where several SoCs are in use, one is made for a moment to switch it.
std::mutex validator_mutex;
const Soc* validators_soc = nullptr;

struct Clocks {
  abi::Voltage voltage;
  /// The system may move them with the load.
  bool scaling;
  uint32_t wake_microseconds;
};

// From Performance::power_saver on. The values are those of ONNX Runtime's modes of the same names.
constexpr std::array<Clocks, 4> kClocks = {{{abi::kLowVoltage, true, 1000},
                                            {abi::kRaisedVoltage, true, 1000},
                                            {abi::kTurboVoltage, false, 100},
                                            {abi::kTopVoltage, false, 40}}};

}  // namespace

HandleCounts handle_counts() { return {backends_created, backends_freed, devices_created, devices_freed}; }

void Release::operator()(abi::Handle handle) const {
  if (process_is_exiting()) return;
  // Nothing can be done about a failure, and QNN logs it.
  const abi::Status status = call ? call(handle) : call_with_profile(handle, nullptr);
  if (status == 0 && count) ++*count;
}

Device::Device(const Options& chosen)
    : options(chosen), soc(soc_named(chosen.soc)), library(chosen.library), calls(*library.calls) {
  Complaints complaints(calls);
  abi::Handle made = nullptr;
  complaints.check(calls.create_log(receive_log, abi::kLogWarnings, &made), "create its log");
  log_ = {made, {.call = calls.free_log}};

  complaints.check(calls.create_backend(log_.get(), nullptr, &made), "create its backend");
  backend_ = {made, {.call = calls.free_backend, .count = &backends_freed}};
  ++backends_created;

  {
    const std::lock_guard lock(validator_mutex);
    device_ = create_device();
  }
  relay_ = std::make_unique<SignalRelay>(calls, backend());
  if (options.performance != Performance::system) vote_for_clocks();
}

Device::~Device() { withdraw_vote(); }

Owned Device::create_device() const {
  const abi::Setting model = {abi::kHtpDeviceSoc, soc.model};
  const abi::Setting setting = htp_setting(&model);
  const std::array<const abi::Setting*, 2> settings = {&setting};
  Complaints complaints(calls);
  abi::Handle made = nullptr;
  validators_soc = nullptr;
  complaints.check(calls.create_device(log_.get(), settings.data(), &made),
                   cat("open the NPU of ", soc.name));
  validators_soc = &soc;
  ++devices_created;
  return {made, {.call = calls.free_device, .count = &devices_freed}};
}

abi::Status Device::validate(const abi::Op& op) const {
  const std::lock_guard lock(validator_mutex);
  if (validators_soc != &soc) create_device();
  return calls.validate(backend(), op);
}

abi::Setting Device::priority() const {
  return {abi::kContextPriority, abi::kPriorities[static_cast<size_t>(options.priority)]};
}

void Device::vote_for_clocks() {
  const std::string action = cat("set performance=", options.performance);
  Complaints complaints(calls);
  const abi::ClockCalls* clocks = nullptr;
  complaints.check(calls.clock_calls(&clocks), action);
  if (!clocks || clocks->kind != abi::ClockCalls::kKind) complaints.check(abi::kNotSupported, action);
  complaints.check(clocks->create_voter(0, 0, &voter_), action);
  clocks_ = clocks;

  const Clocks& wanted = kClocks[static_cast<size_t>(options.performance) - 1];
  const abi::Voltages voltages = {.least = wanted.voltage, .target = wanted.voltage, .most = wanted.voltage};
  const abi::ClockVote vote = {.voter = voter_,
                               .scaling = wanted.scaling,
                               .wake_microseconds = wanted.wake_microseconds,
                               .bus = voltages,
                               .core = voltages};
  const std::array<const abi::ClockVote*, 2> votes = {&vote};
  const abi::Status status = clocks->vote(voter_, votes.data());
  if (status != 0) withdraw_vote();
  complaints.check(status, action);
}

void Device::withdraw_vote() {
  if (clocks_ && !process_is_exiting()) clocks_->free_voter(voter_);
}

}  // namespace sprat::qnn
