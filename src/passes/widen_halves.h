#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Computes each float16 or bfloat16 node in float32, between casts. Its result is still rounded to 16 bits,
/// as the model says. A quantise stays as it is.
bool widen_halves(ir::Graph& graph);

}  // namespace sprat::passes
