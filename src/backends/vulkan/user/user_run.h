#pragma once

#include <memory>

#include "backends/vulkan/device/gpu.h"

namespace sprat::vulkan {

std::shared_ptr<UserRun> begin_user_run(std::shared_ptr<Gpu> gpu);

}  // namespace sprat::vulkan
