#pragma once

#include <optional>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {

/// If the node is a product or a convolution: the step that takes over the conversions in front of it and the
/// elementwise nodes behind it, except those that `is_taken`. It may add a constant to the graph.
std::optional<Step> fused_product(ir::Graph& graph, const ir::Node& node, const std::vector<bool>& is_taken);

}  // namespace sprat::vulkan
