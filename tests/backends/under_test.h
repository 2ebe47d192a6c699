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
  /// It takes what it likes, and computes floats in 16 bits.
  bool is_npu = false;
};

/// The CPU's that this machine can run; or else the configuration in SPRAT_TEST_VULKAN or SPRAT_TEST_QNN.
std::vector<NamedBackend> backends_under_test();
/// An extension of an instruction set changes only the products of narrow weights.
std::vector<NamedBackend> cpu_backends(bool with_extensions);

}  // namespace sprat::testing
