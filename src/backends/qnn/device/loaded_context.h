// Loading a context binary.
#pragma once

#include <memory>
#include <span>

#include "backends/qnn/device/device.h"
#include "backends/qnn/device/npu.h"

namespace sprat::qnn {

/// See Npu::load.
std::unique_ptr<const NpuContext> load_binary(const Device& device, std::span<const std::byte> binary,
                                              bool in_place);

}  // namespace sprat::qnn
