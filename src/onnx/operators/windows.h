// The attributes that operators with a sliding window share.
#pragma once

#include "onnx/node_context.h"

namespace sprat::onnx {

/// An attribute with `count` entries, each at least `lowest`, which is also their default.
ir::Ints per_axis(NodeContext& node, std::string_view name, int64_t count, int64_t lowest);
/// The same for positive entries without a default.
ir::Ints required_per_axis(NodeContext& node, std::string_view name, int64_t count);
/// The weight's spatial sizes, which `kernel_shape` may repeat.
ir::Shape window_of_weight(NodeContext& node, const ir::Value* weight);

}  // namespace sprat::onnx
