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
  std::function<std::unique_ptr<backend::Backend>()> make;
  /// It may refuse rare nodes, and is held only to what Vulkan promises of floats.
  bool is_gpu = false;
};

/// Those that this machine can run; or if SPRAT_TEST_VULKAN holds a configuration of Vulkan, that alone.
std::vector<NamedBackend> backends_under_test();

}  // namespace sprat::testing
