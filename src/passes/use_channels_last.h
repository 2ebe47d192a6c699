#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Makes every convolution and pool channels-last, between transposes that cancel_transposes then removes.
bool use_channels_last(ir::Graph& graph);

}  // namespace sprat::passes
