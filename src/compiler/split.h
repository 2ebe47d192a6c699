// A partitioned graph to the parts that back ends compile, and the routine that runs them.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler/weight_pool.h"
#include "partition/partition.h"
#include "runtime/routine.h"

namespace sprat::compiler {

/// Its inputs are the values that it reads from outside, and its outputs are distinct results of its nodes.
struct PartGraph {
  /// A position in the list of back ends.
  size_t backend = 0;
  ir::Graph graph;
};

/// Appends the parts to `parts` in the order of the units, a region's at its node. They share the graph's
/// constants; those that the routine holds itself go through `weights`.
runtime::Routine split(const ir::Graph& graph, std::span<const partition::Unit> units, WeightPool& weights,
                       std::vector<PartGraph>& parts);

}  // namespace sprat::compiler
