#include "onnx/contrib/integer_products.h"

#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {

Term scaled_product(NodeContext& node, const QuantizedOperand& a, const QuantizedOperand& b) {
  const Term sums = standard(node, "MatMulInteger", {a.integers, b.integers, a.zero_point, b.zero_point});
  const auto factor = [&](ir::Value* scale) {
    if (ir::element_count(scale->shape()) == 1) return sums.with(node.reshape(scale, {})).widened();
    return sums.with(aligned_to(node, scale, sums->shape(), "a scale")).widened();
  };
  return (sums.cast(DType::f32) * (factor(a.scale) * factor(b.scale))).cast(a.scale->dtype());
}

namespace {

ir::Value* dynamic_quantize_matmul(NodeContext& node) {
  ir::Value* x = node.input(0);
  ir::Value* scale = node.add(ir::Op::dynamic_scale, {x});
  ir::Value* zero_point = node.add(ir::Op::dynamic_zero_point, {x});
  const QuantizedOperand a = {node.add(ir::Op::quantize, {x, scale, zero_point}), scale, zero_point};
  return with_bias(node, scaled_product(node, a, {node.input(1), node.input(2), node.optional_input(3)}), 4);
}

ir::Value* matmul_integer_to_float(NodeContext& node) {
  const Term product = scaled_product(node, {node.input(0), node.input(2), node.optional_input(4)},
                                      {node.input(1), node.input(3), node.optional_input(5)});
  return with_bias(node, product, 6);
}

constexpr Operator kIntegerProductOperators[] = {
    {"com.microsoft.DynamicQuantizeMatMul", 5, dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", 7, matmul_integer_to_float},
};

}  // namespace

Family integer_product_operators() { return kIntegerProductOperators; }

}  // namespace sprat::onnx
