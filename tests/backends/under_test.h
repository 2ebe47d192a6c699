// The back ends that the suite runs on. A new one needs only an entry in the list.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace sprat::testing {

struct NamedBackend {
  /// Letters, digits and underscores: it ends each test's name.
  std::string name;
  std::function<std::shared_ptr<const backend::Backend>()> make;
  /// It may refuse rare nodes, and is held only to what Vulkan promises of floats.
  bool is_gpu = false;
  /// Not 0 for an NPU. Its emulator is slow, so it gets only one in so many of each test's cases.
  int npu_stride = 0;
};

/// The CPU's that this machine can run; or the configuration in SPRAT_TEST_VULKAN; or QNN, if SPRAT_TEST_QNN
/// holds its stride.
std::vector<NamedBackend> backends_under_test();

}  // namespace sprat::testing
