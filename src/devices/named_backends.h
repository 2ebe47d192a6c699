// The back ends that a user can ask for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace sprat::devices {

/// The registry's devices for these configurations, in the order given, each once. An empty list, or an
/// unknown name or option, throws invalid_argument with those that there are, before any device is opened.
/// One of `given` stands in for the configuration that is just its name.
std::vector<std::shared_ptr<const backend::Backend>> backends_named(
    const std::vector<std::string>& configurations, backend::Backends given = {});

/// One of them.
std::shared_ptr<const backend::Backend> backend_named(const std::string& configuration);

}  // namespace sprat::devices
