#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Recognises layer and RMS normalisation, over any axes, with the scale and bias that follow.
bool fuse_normalize(ir::Graph& graph);

}  // namespace sprat::passes
