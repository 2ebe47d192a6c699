// Finding and ordering indices, which several families of operators need.
#pragma once

#include "onnx/folding_builder.h"

namespace sprat::onnx {

/// The size that an int64 of rank 0 holds.
ir::Dim read_size(FoldingBuilder& builder, ir::Value* count);
/// The places of the elements of a vector that are not zero.
ir::Value* places_of_nonzero(FoldingBuilder& builder, ir::Value* vector);
/// The places of a vector's elements from the least, with equal ones in their order.
ir::Value* ascending_order(FoldingBuilder& builder, ir::Value* vector);
/// For a permutation, the one that undoes it.
ir::Value* inverse_order(FoldingBuilder& builder, ir::Value* order);
/// The indices as int64. One that is negative, or `size` or more, fails the run.
ir::Value* indices_below(FoldingBuilder& builder, ir::Value* indices, const ir::Dim& size);

}  // namespace sprat::onnx
