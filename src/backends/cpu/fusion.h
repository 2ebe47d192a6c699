// Which nodes run together as one step.
#pragma once

#include <vector>

#include "backends/cpu/kernels/kernel_set.h"
#include "ir/graph.h"

namespace sprat::cpu {

/// In running order. Only the last one's result is read from outside.
using Group = std::vector<const ir::Node*>;

/// Gives groups in an order in which they can run. Each is a product or a convolution with its epilogue, a
/// chain of elementwise nodes, or a single node. Nodes that a kernel does on its way through the weights are
/// in none.
std::vector<Group> fuse(const ir::Graph& graph, const KernelSet& kernels);

}  // namespace sprat::cpu
