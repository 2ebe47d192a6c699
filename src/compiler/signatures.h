// A model's inputs and outputs, as its user sees them.
#pragma once

#include "ir/model.h"
#include "onnx/import.h"
#include "runtime/signature.h"

namespace sprat::compiler {

/// A dynamic size goes by the model's name for it. Without one it is named for its symbol, such as "s0",
/// or is "?" if it is computed.
runtime::Signature signature_of(const ir::Model& model);
runtime::Signature signature_of(const onnx::Undecided& model);

}  // namespace sprat::compiler
