// The operators in a lower rank. Each function takes the views of a node's operands and gives that of its
// result.
#pragma once

#include <span>

#include "passes/rank/view.h"

namespace sprat::passes {

using Views = std::span<const View>;

// Operators that treat each axis by itself, and so can go in steps: stepwise.cpp.
View lower_slice(ViewBuilder& builder, const View& x, const ir::SliceAttrs& attrs);
View lower_broadcast(ViewBuilder& builder, View x, const ir::Shape& shape);
View lower_pad(ViewBuilder& builder, const ir::Node* node, Views operands);
View lower_reduce(ViewBuilder& builder, const ir::Node* node, View x);

// Operators whose operands broadcast: broadcasting.cpp.
View lower_elementwise(ViewBuilder& builder, const ir::Node* node, Views operands);
View lower_product(ViewBuilder& builder, const ir::Node* node, Views operands);
View lower_normalize(ViewBuilder& builder, const ir::Node* node, Views operands);

// Operators that single out an axis: along_axis.cpp.
/// Softmax, cumsum, arg_reduce and concat.
View lower_along_axis(ViewBuilder& builder, const ir::Node* node, Views operands);
View lower_gather(ViewBuilder& builder, const ir::Node* node, Views operands);
/// Gather and scatter, of elements and of slices.
View lower_by_elements(ViewBuilder& builder, const ir::Node* node, Views operands);
View lower_by_tuples(ViewBuilder& builder, const ir::Node* node, Views operands);

/// The order that puts `axes` behind all others.
ir::Ints with_axes_last(const ir::Ints& axes, int64_t rank);

}  // namespace sprat::passes
