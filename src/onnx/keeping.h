// The part of an import that serves a later export.
#pragma once

#include <cstdint>

#include "onnx/export/original.h"
#include "onnx/node_context.h"

namespace sprat::onnx {

/// Fills in all but the nodes and initializers.
void keep_description(const Source& source, const ModelProto& model, Original& original);

/// Imports a node. One that the import takes apart, and that other engines would run better whole, is kept
/// in `original`, and its result then comes from an `Op::foreign`.
std::vector<Operand> import_or_keep(NodeContext& node, const Operator& entry, Original& original);

}  // namespace sprat::onnx
