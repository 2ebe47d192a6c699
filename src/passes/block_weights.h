#pragma once

#include "ir/graph.h"

namespace sprat::passes {

/// Gives one spelling to a product of floats with dequantised, constant bytes, so that a back end can
/// dequantise as it multiplies: a reshape of the dequantise of [columns][block][size], or of
/// [block][size][columns], with a scale for each block and column. The size is a multiple of kBlockSizeUnit.
bool spell_weights_in_blocks(ir::Graph& graph);

}  // namespace sprat::passes
