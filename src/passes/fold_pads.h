#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Moves a pad into the convolution or pool that reads it, where that gives the same result.
bool fold_pads(ir::Graph& graph);

}  // namespace sprat::passes
