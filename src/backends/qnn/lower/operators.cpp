#include "backends/qnn/lower/operators.h"

#include "backends/qnn/lower/refusal.h"

namespace sprat::qnn {

bool may_give_integers(ir::Op op) {
  using ir::Op;
  return op == Op::cast || op == Op::select || (op >= Op::reshape && op <= Op::gather_nd);
}

TensorId lower_operator(Lowering& lowering, const ir::Node& node) {
  using ir::Op;
  if (is_integer(node.output()->dtype()) && !may_give_integers(node.op()))
    refuse("it has no arithmetic on integers");
  if (ir::is_elementwise(node.op())) return lower_elementwise(lowering, node);
  switch (node.op()) {
    case Op::reduce: return lower_reduce(lowering, node);
    case Op::softmax: return lower_softmax(lowering, node);
    case Op::normalize: return lower_normalize(lowering, node);
    case Op::matmul: return lower_matmul(lowering, node);
    case Op::attention: return lower_attention(lowering, node);
    case Op::conv: return lower_conv(lowering, node);
    case Op::pool: return lower_pool(lowering, node);
    case Op::dynamic_scale: refuse("it has no dynamic quantisation; quantise the model statically");
    default: return lower_movement(lowering, node);
  }
}

}  // namespace sprat::qnn
