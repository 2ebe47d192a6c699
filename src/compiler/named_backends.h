// The back ends that a user can ask for.
#pragma once

#include <string>
#include <vector>

#include "backend/backend.h"

namespace sprat::compiler {

/// In the order given, each once. They last as long as the process. An empty list or an unknown name throws
/// invalid_argument, with the names that there are.
std::vector<const backend::Backend*> backends_named(const std::vector<std::string>& names);

}  // namespace sprat::compiler
