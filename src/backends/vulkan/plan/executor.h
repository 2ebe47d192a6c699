// Runs a plan.
#pragma once

#include <memory>

#include "backends/vulkan/plan/plan.h"
#include "backends/vulkan/plan/weights.h"

namespace sprat::vulkan {

/// Both outlive it. It holds the device's working memory only during a run, so that sessions share it.
std::unique_ptr<backend::BoundPart> make_executor(Gpu& gpu, Weights& weights, Plan plan);

}  // namespace sprat::vulkan
