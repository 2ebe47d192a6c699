#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace sprat::vulkan {

/// See Backend::refusal. It is the same on every device, so that a binary is too.
std::optional<std::string> refusal_of(const ir::Node& node);

}  // namespace sprat::vulkan
