#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {

View bind_step(Binder& binder, const Step& step) {
  using ir::Op;
  const ir::Node& node = *step.nodes.front();
  const ir::Value* result = step.nodes.back()->output();
  const Ints shape = binder.shape(result);
  if (product(shape) <= 0) return binder.allocate(shape, result->dtype());
  if (ir::is_elementwise(node.op())) return bind_chain(binder, step.nodes, shape);
  switch (node.op()) {
    case Op::reshape:
    case Op::broadcast:
    case Op::transpose:
    case Op::slice:
    case Op::concat:
    case Op::pad: return bind_layout(binder, node, shape);
    case Op::gather:
    case Op::gather_elements:
    case Op::gather_nd:
    case Op::scatter_elements:
    case Op::scatter_nd: return bind_indexing(binder, node, shape);
    case Op::reduce: return bind_reduce(binder, node, shape);
    case Op::cumsum: return bind_cumsum(binder, node);
    case Op::matmul:
    case Op::integer_matmul: return bind_matmul(binder, step.product.value(), result);
    case Op::conv:
    case Op::integer_conv: return bind_conv(binder, step.product.value(), result);
    case Op::pool: return bind_pool(binder, node, shape);
    case Op::lstm: return bind_lstm(binder, node, shape);
    case Op::iota: return bind_iota(binder, shape);
    case Op::softmax: return bind_softmax(binder, node);
    case Op::normalize: return bind_normalize(binder, node);
    case Op::attention: return bind_attention(binder, node, shape);
    default: internal_error(cat("Vulkan has no kernel for ", node.op()));
  }
}

}  // namespace sprat::vulkan
