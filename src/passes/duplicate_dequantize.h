#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Gives each reader of a dequantise with constant parameters a copy of its own. A back end takes an operator
/// only together with its dequantises, so one that is shared would tie all its readers to one part.
bool duplicate_dequantize(ir::Graph& graph);

}  // namespace sprat::passes
