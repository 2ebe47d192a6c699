// Rewrites what ONNX has no operator for.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace sprat::onnx {

/// Leaves each node, in the regions too, fit for one operator of that opset, on element types that ONNX
/// Runtime has a kernel for. A composite without an operator gets the spelling that engines recognise.
void spell_out(ir::Graph& graph, int64_t opset);

}  // namespace sprat::onnx
