#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Recognises float32 attention, gathering its scales into one number and its masks into one operand.
bool fuse_attention(ir::Graph& graph);

}  // namespace sprat::passes
