#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace sprat::passes {

/// Of all inputs, results and constants in use, in the regions too.
int64_t highest_rank(const ir::Graph& graph);

}  // namespace sprat::passes
