// The kernel for each elementwise node.
#pragma once

#include "backends/cpu/kernels/kernel_set.h"
#include "ir/graph.h"

namespace sprat::cpu {

/// Null if there is none for the node's operator and element type.
MapKernel find_map_kernel(const ir::Node& node, const KernelSet& kernels);

}  // namespace sprat::cpu
