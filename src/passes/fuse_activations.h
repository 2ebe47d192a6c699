#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Recognises GELU in both its forms, SiLU and hard swish, whatever the order of their arithmetic.
bool fuse_activations(ir::Graph& graph);

}  // namespace sprat::passes
