// A stand-in for QNN's libraries and the NPU's driver, for faults and for the paths that only a device takes.
// Its graphs copy each input to the output of the same position.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "backends/qnn/device/abi.h"
#include "backends/qnn/device/library.h"

namespace sprat::testing {

struct FakeQnn {
  // What a test may set.
  qnn::abi::Version version = qnn::kTestedInterface;
  qnn::abi::Version system_version = qnn::kTestedSystemInterface;
  uint32_t backend = qnn::abi::kHtpBackend;
  std::string build_id = "v9.8.7.654321";
  bool has_callbacks = true;
  bool has_signals = true;
  /// Runs and finalising last until their signal is raised.
  bool hangs = false;
  /// Each call that is not a release has a position, and the one at this position fails.
  int failing_position = -1;
  /// So does each call of this name.
  std::string failing_call;
  qnn::abi::Status failure = qnn::abi::kSystemFault;
  /// What a load through callbacks asks for.
  std::vector<qnn::abi::WeightRequest> requests;

  // What it saw.
  std::vector<std::string> calls;
  int positions = 0;
  /// The kinds of the handles and buffers that are not yet freed, oldest first.
  std::vector<std::string> live;
  std::map<std::string, uint64_t> settings;
  std::vector<qnn::abi::WeightReply> replies;
};

[[gnu::visibility("default")]] FakeQnn& fake_qnn();

/// A binary is its position among those that the fake has compiled. This makes the next one the first.
[[gnu::visibility("default")]] void forget_fake_binaries();

}  // namespace sprat::testing
