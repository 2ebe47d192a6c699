// What the operators on strings share with others.
#pragma once

#include "onnx/node_context.h"

namespace sprat::onnx {

/// The bytes of an input that must be strings.
ir::Value* strings_input(const NodeContext& node, size_t index);
/// Equal, for two inputs of strings.
ir::Value* equal_strings(NodeContext& node);

/// For each row along the last axis of `rows`, the number of the last row of the matrix `keys` that has its
/// bytes, or else the count of keys. Zeros at the end of a row do not count.
ir::Value* look_up_rows(FoldingBuilder& builder, ir::Value* rows, const ir::Tensor& keys);

}  // namespace sprat::onnx
