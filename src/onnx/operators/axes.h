// Checks and rearrangements of axes that several families of operators share.
#pragma once

#include <cstdint>
#include <string_view>

#include "onnx/folding_builder.h"

namespace sprat::onnx {

/// Counts a negative axis from the end. Throws invalid_model if it is out of range.
int64_t checked_axis(int64_t axis, int64_t rank);
/// The same for each, in their order; none may repeat.
ir::Ints checked_axes(ir::Ints axes, int64_t rank);
/// `first` and those after it, up to but not including `end`.
ir::Ints axis_range(int64_t first, int64_t end);

/// Throws invalid_model unless the list called `name` has `needed` entries.
void expect_length(std::string_view name, size_t length, int64_t needed);

// Both take checked axes: those of `x` to drop, and those of the result to add.
ir::Value* squeeze(ir::Builder& builder, ir::Value* x, const ir::Ints& axes);
ir::Value* unsqueeze(ir::Builder& builder, ir::Value* x, ir::Ints axes);
/// A matrix whose rows are the axes before `axis`.
ir::Value* flatten(ir::Builder& builder, ir::Value* x, int64_t axis);
/// Three axes: all those before `axis`, itself, and all those after it.
ir::Value* around_axis(ir::Builder& builder, ir::Value* x, int64_t axis);
ir::Value* move_axis(ir::Builder& builder, ir::Value* x, int64_t from, int64_t to);

/// Consecutive slices, whose sizes must add up to that of the axis.
std::vector<ir::Value*> split_into(FoldingBuilder& builder, ir::Value* x, int64_t axis,
                                   const ir::Shape& sizes);
/// A pad whose amounts may be negative: those crop. Other modes than `constant` see what is left.
ir::Value* pad_or_crop(FoldingBuilder& builder, ir::Value* x, ir::Value* fill, ir::PadAttrs amounts);

/// Gives `operand` the rank of `shape`, and requires that it broadcasts to it. `what` names it in errors.
ir::Value* aligned_to(ir::Builder& builder, ir::Value* operand, const ir::Shape& shape,
                      std::string_view what);
/// Requires that `operand` has exactly this shape, and gives it in these terms.
ir::Value* with_shape(ir::Builder& builder, ir::Value* operand, const ir::Shape& shape,
                      std::string_view what);
/// A vector with one value for each channel of `x`, shaped to broadcast along axis 1.
ir::Value* per_channel(ir::Builder& builder, ir::Value* vector, const ir::Value* x, std::string_view what);

}  // namespace sprat::onnx
