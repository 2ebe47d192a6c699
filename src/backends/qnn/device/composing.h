// Giving operators to QNN: to its validator, or to make a context binary.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/qnn/device/device.h"
#include "backends/qnn/device/graph_spec.h"

namespace sprat::qnn {

/// See Npu::refusal.
std::optional<std::string> validator_refusal(const Device& device, const GraphSpec& graph, const OpSpec& op);

/// See Npu::compile.
std::vector<std::byte> compile_binary(const Device& device, std::span<const GraphSpec> graphs);

}  // namespace sprat::qnn
