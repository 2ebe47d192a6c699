#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Recognises a softmax, or its logarithm, that is written out with the maximum taken off first.
bool fuse_softmax(ir::Graph& graph);

}  // namespace sprat::passes
