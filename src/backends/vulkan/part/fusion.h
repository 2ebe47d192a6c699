#pragma once

#include <vector>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {

/// Groups the nodes into products with their epilogues, elementwise chains, and single nodes, in running
/// order. The steps point into the graph, which may gain constants.
std::vector<Step> fuse(ir::Graph& graph);

}  // namespace sprat::vulkan
