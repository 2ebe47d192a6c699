#pragma once

#include <functional>

#include "ir/graph.h"

namespace sprat::passes {

/// Lets each float32 product and convolution round its operands to bfloat16, unless `is_kept`.
bool allow_bfloats(ir::Graph& graph, const std::function<bool(const ir::Node&)>& is_kept);

}  // namespace sprat::passes
