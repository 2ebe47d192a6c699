#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Moves arithmetic with scalar or per-channel float32 constants, such as a batch norm, into the weight and
/// bias of the convolution, product or normalisation before it.
bool fold_scales(ir::Graph& graph);

}  // namespace sprat::passes
