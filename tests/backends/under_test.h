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
};

/// Those that this machine can run.
std::vector<NamedBackend> backends_under_test();

}  // namespace sprat::testing
