#pragma once

#include "backends/vulkan/plan/plan.h"

namespace sprat::vulkan {

/// See BoundPart::flows.
std::vector<backend::StepFlow> flows_of(const Plan& plan);

}  // namespace sprat::vulkan
