#include "onnx/contrib/heads.h"

#include <limits>

namespace sprat::onnx {

Term split_heads(NodeContext& node, ir::Value* x, int64_t heads) {
  const ir::Shape& shape = x->shape();
  node.require(ir::Relation::equal, ir::floor_mod(shape[2], heads), 0,
               cat("dividing the features among ", heads, " heads leaves {} over, not {}"));
  ir::Value* separate = node.reshape(x, {shape[0], shape[1], heads, ir::floor_div(shape[2], heads)});
  return {node, node.transpose(separate, {0, 2, 1, 3})};
}

Term attend(NodeContext& node, ir::Value* q, ir::Value* k, ir::Value* v, const Attending& how) {
  const StandardAttribute softcap = {"softcap", how.softcap};
  const float scale = node.real("scale", 0);  // 0 stands for the default.
  const Term heads = scale == 0
                         ? standard(node, "Attention", {q, k, v, how.mask}, {softcap})
                         : standard(node, "Attention", {q, k, v, how.mask}, {softcap, {"scale", scale}});
  const ir::Shape& shape = heads->shape();
  return heads.with(node.transpose(heads, {0, 2, 1, 3})).reshape({shape[0], shape[2], shape[1] * shape[3]});
}

Term hiding(Term visible, ir::Value* mask, DType type) {
  const Term zero = visible.like(0).cast(type);
  return visible.select(mask ? mask : zero, zero.like(-std::numeric_limits<double>::infinity()));
}

}  // namespace sprat::onnx
