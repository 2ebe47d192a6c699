// Some tools save nodes out of order.
#pragma once

#include "onnx/file/proto.h"

namespace sprat::onnx {

/// Puts the nodes of the graph and its subgraphs in an order in which they can run, which is the file's own
/// if that is one, and sets their `captures`. Throws invalid_model for a cycle or a name defined twice.
void sort_nodes(GraphProto& graph);

}  // namespace sprat::onnx
