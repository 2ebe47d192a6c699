#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Computes now what depends only on constants and static sizes. It leaves for run time what would grow
/// large or take long, what fails on its data, and a transpose that a product can read in place.
bool fold_constants(ir::Graph& graph);
/// The same, but the 16-bit weights of products and convolutions stay behind their casts to float32,
/// and those of 4 bits stay packed.
bool fold_constants_but_narrow_weights(ir::Graph& graph);

}  // namespace sprat::passes
