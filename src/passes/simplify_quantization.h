#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Moves data as integers: a dequantise goes behind reshapes, transposes, slices and gathers, and a quantise
/// in front of reshapes and transposes, so that each lies right beside the operator that it belongs to. Drops
/// a quantise that gives back exactly the integers that were dequantised.
bool simplify_quantization(ir::Graph& graph);

}  // namespace sprat::passes
