// Chains of elementwise nodes, in one pass over memory: the whole chain runs on one block, which stays in
// the first cache, before the next block is read.
#pragma once

#include <span>

#include "backends/cpu/lowering.h"
#include "backends/cpu/ops/map_kernels.h"

namespace sprat::cpu {

/// Bounds the blocks in flight, which live on the stack.
inline constexpr size_t kMaxChainLength = 16;

inline bool has_map_kernel(const ir::Node& node, const KernelSet& kernels) {
  return find_map_kernel(node, kernels) != nullptr;
}

/// The nodes are in running order, and each has a map kernel.
BindFunction lower_chain(Lowering& lowering, std::span<const ir::Node* const> nodes);

}  // namespace sprat::cpu
