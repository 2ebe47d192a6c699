#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Shortens a chain of arithmetic with float32 constants to one multiplication and one addition.
bool merge_scales(ir::Graph& graph);

}  // namespace sprat::passes
