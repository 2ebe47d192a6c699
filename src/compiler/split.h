// A graph to the parts that back ends compile, and the routine that runs them.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler/compile.h"
#include "runtime/routine.h"

namespace sprat::compiler {

/// Its inputs are the values that it reads from outside, and its outputs are distinct results of its nodes.
struct PartGraph {
  /// A position in the list of back ends.
  size_t backend = 0;
  ir::Graph graph;
};

/// Gives each node to the first back end that accepts it, and makes a part of each run of nodes with one
/// back end. A `dims` node moves to the front of its stage, so it never ends a part. Appends the parts,
/// those of the regions too, to `parts`; they share the graph's constants.
runtime::Routine split(const ir::Graph& graph, Backends backends, std::vector<PartGraph>& parts);

}  // namespace sprat::compiler
