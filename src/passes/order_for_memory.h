#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

/// Puts the nodes in an order that keeps fewer bytes alive at once, and never more. Only the order changes,
/// so whatever a back end would fuse, it still does. It leaves a graph that has any of the runtime's
/// operators, as no part does. Takes O(n log n) time.
bool order_for_memory(ir::Graph& graph);

/// The moment at which the most bytes are alive, by that pass's count. It leaves out inputs, outputs and what
/// follows from constants, and takes every dynamic size as 64.
struct MemoryPeak {
  int64_t bytes = 0;
  /// Null if no bytes ever are.
  const ir::Node* node = nullptr;
  /// The largest first.
  std::vector<const ir::Value*> alive;
};

MemoryPeak memory_peak(const ir::Graph& graph);

}  // namespace sprat::passes
