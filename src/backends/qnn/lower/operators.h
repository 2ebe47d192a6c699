// Each of our operators as QNN's. A function gives the tensor of the node's result, or refuses.
#pragma once

#include "backends/qnn/lower/lowering.h"

namespace sprat::qnn {

TensorId lower_operator(Lowering& lowering, const ir::Node& node);

/// False if it is always refused with a result of 32 or 64 bits, whose range nothing would check.
bool may_give_integers(ir::Op op);

TensorId add_clamp(Lowering& lowering, TensorId x, const ir::ClampAttrs& range);

TensorId add_exp(Lowering& lowering, TensorId x);

// By family.
TensorId lower_elementwise(Lowering& lowering, const ir::Node& node);
TensorId lower_movement(Lowering& lowering, const ir::Node& node);
TensorId lower_reduce(Lowering& lowering, const ir::Node& node);
TensorId lower_softmax(Lowering& lowering, const ir::Node& node);
TensorId lower_normalize(Lowering& lowering, const ir::Node& node);
TensorId lower_matmul(Lowering& lowering, const ir::Node& node);
TensorId lower_attention(Lowering& lowering, const ir::Node& node);
TensorId lower_conv(Lowering& lowering, const ir::Node& node);
TensorId lower_pool(Lowering& lowering, const ir::Node& node);

/// The second operand of a product, whose results lie along `axis` of it.
TensorId add_filters(Lowering& lowering, const Weight& filters, int32_t axis);
/// The third operand of a product of `x` and `weight`.
TensorId add_bias(Lowering& lowering, const ir::Value* bias, TensorId x, TensorId weight);

inline ir::Ints result_shape(const ir::Node& node) { return ir::to_ints(node.output()->shape()); }

}  // namespace sprat::qnn
