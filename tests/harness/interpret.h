// The meaning of a graph, found with no pass, back end or runtime: the oracle for tests of those.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace sprat::testing {

/// Runs the graph node by node on the plain loops, with symbols bound from the inputs' shapes. A failed
/// requirement or a fault in the data throws invalid_input.
std::vector<ir::Tensor> interpret(const ir::Graph& graph, const std::vector<ir::Tensor>& inputs);

}  // namespace sprat::testing
