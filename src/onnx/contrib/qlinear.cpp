// The QLinear family. Each is a dequantise, an operator and a quantise: the one form in which passes and back
// ends know quantised work.
#include "onnx/contrib/standard.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

// Input `index` with the scale and the zero point after it. Vectors of those run along `axis`.
Term dequantized(NodeContext& node, size_t index, std::optional<int64_t> axis = {}) {
  Value* x = node.input(index);
  const auto parameter = [&](Value* value, std::string_view what) {
    if (ir::element_count(value->shape()) == 1 || !axis) return node.reshape(value, {});
    if (value->rank() == 1) {
      ir::Shape shape(x->rank(), 1);
      shape[checked_axis(*axis, x->rank())] = value->shape()[0];
      value = node.reshape(value, std::move(shape));
    }
    return aligned_to(node, value, x->shape(), what);
  };
  Value* zero_point = node.optional_input(index + 2);
  return {node, node.add(Op::dequantize,
                         {x, parameter(Term(node, node.input(index + 1)).widened(), "a scale"),
                          zero_point ? parameter(zero_point, "a zero point") : node.scalar(x->dtype(), 0)})};
}

// With the scale at `index` and the zero point after it. Without one, the result has the first input's type.
Value* requantized(NodeContext& node, Term y, size_t index) {
  Value* zero_point = node.optional_input(index + 1);
  return node.add(Op::quantize,
                  {y, y.with(node.input(index)).widened().reshape({}),
                   zero_point ? node.reshape(zero_point, {}) : node.scalar(node.input(0)->dtype(), 0)});
}

// Such a bias counts in steps of the product of both operands' scales.
Term dequantized_bias(NodeContext& node, size_t index) {
  const Term scale = Term(node, node.input(1)).widened().reshape({}) * Term(node, node.input(4)).widened();
  Value* bias = node.input(index);
  return {node,
          node.map(Op::dequantize, {bias, ir::element_count(scale->shape()) == 1 ? scale.reshape({}) : scale,
                                    node.scalar(bias->dtype(), 0)})};
}

// Runs `layer` with the channels on axis 1, wherever the node has them.
template <class Layer>
Term on_channels_first(NodeContext& node, Layer layer) {
  const int64_t last = node.input_of_rank(0, 3)->rank() - 1;
  const Term x = dequantized(node, 0);
  if (!node.flag("channels_last")) return layer(x);
  return x.with(move_axis(node, layer(x.with(move_axis(node, x, last, 1))), 1, last));
}

Value* qlinear_conv(NodeContext& node) {
  const auto layer = [&](Term x) {
    Value* bias = nullptr;
    if (node.optional_input(8)) bias = dequantized_bias(node, 8);
    return standard_conv(node, x, dequantized(node, 3, 0), bias);
  };
  return requantized(node, on_channels_first(node, layer), 6);
}

Value* qlinear_matmul(NodeContext& node) {
  return requantized(node, standard(node, "MatMul", {dequantized(node, 0, -2), dequantized(node, 3, -1)}), 6);
}

Value* qgemm(NodeContext& node) {
  Value* bias = nullptr;
  if (node.optional_input(6)) bias = dequantized_bias(node, 6);
  const Term b = dequantized(node, 3, node.flag("transB") ? 0 : 1);
  const Term y = standard(node, "Gemm", {dequantized(node, 0), b, bias}, {{"transA"}, {"transB"}}) *
                 node.real("alpha", 1);
  return node.optional_input(7) ? requantized(node, y, 7) : y;
}

template <Op kOp>
Value* qlinear_binary(NodeContext& node) {
  return requantized(node, dequantized(node, 0).map(kOp, dequantized(node, 3)), 6);
}

Value* qlinear_sigmoid(NodeContext& node) {
  return requantized(node, dequantized(node, 0).map(Op::sigmoid), 3);
}

Value* qlinear_leaky_relu(NodeContext& node) {
  return requantized(node, standard(node, "LeakyRelu", {dequantized(node, 0)}, {{"alpha"}}), 3);
}

Value* qlinear_average_pool(NodeContext& node) {
  const auto layer = [&](Term x) {
    return standard(
        node, "AveragePool", {x},
        {{"auto_pad"}, {"ceil_mode"}, {"count_include_pad"}, {"kernel_shape"}, {"pads"}, {"strides"}});
  };
  return requantized(node, on_channels_first(node, layer), 3);
}

Value* qlinear_global_average_pool(NodeContext& node) {
  return requantized(
      node, on_channels_first(node, [&](Term x) { return standard(node, "GlobalAveragePool", {x}); }), 3);
}

Value* qlinear_softmax(NodeContext& node) {
  const Term x = dequantized(node, 0);
  const int64_t axis = checked_axis(node.integer("axis", -1), x->rank());
  // Before opset 13, Softmax works on all the axes from `axis` on.
  Value* y = node.integer("opset") < 13 ? node.add(Op::softmax, {flatten(node, x, axis)}, ir::SoftmaxAttrs{1})
                                        : node.add(Op::softmax, {x}, ir::SoftmaxAttrs{axis});
  return requantized(node, x.with(y).reshape(x->shape()), 3);
}

Value* qlinear_concat(NodeContext& node) {
  std::vector<Value*> parts = {dequantized(node, 2)};
  for (size_t index = 5; index < node.input_count(); index += 3) parts.push_back(dequantized(node, index));
  node.input(1);  // The first input is no data here, so it cannot stand in for the zero point.
  return requantized(node, standard(node, "Concat", parts, {{"axis"}}), 0);
}

Value* qlinear_where(NodeContext& node) {
  node.input(8);  // As for the concatenation.
  return requantized(node, Term(node, node.input(0)).select(dequantized(node, 1), dequantized(node, 4)), 7);
}

// Those of the default domain have since gained all that these had over them.
Value* as_in_default_domain(NodeContext& node) { return find_operator(node.proto().op_type)->import(node); }

constexpr Operator kQLinearOperators[] = {
    {"QLinearConv", 9, qlinear_conv},
    {"QLinearMatMul", 8, qlinear_matmul},
    {"com.microsoft.DequantizeLinear", 3, as_in_default_domain},
    {"com.microsoft.QGemm", 9, qgemm},
    {"com.microsoft.QLinearAdd", 8, qlinear_binary<Op::add>},
    {"com.microsoft.QLinearAveragePool", 5, qlinear_average_pool},
    {"com.microsoft.QLinearConcat", Operator::kAnyNumber, qlinear_concat},
    {"com.microsoft.QLinearConv", 9, qlinear_conv},
    {"com.microsoft.QLinearGlobalAveragePool", 5, qlinear_global_average_pool},
    {"com.microsoft.QLinearLeakyRelu", 5, qlinear_leaky_relu},
    {"com.microsoft.QLinearMul", 8, qlinear_binary<Op::mul>},
    {"com.microsoft.QLinearSigmoid", 5, qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", 5, qlinear_softmax},
    {"com.microsoft.QLinearWhere", 9, qlinear_where},
    {"com.microsoft.QuantizeLinear", 3, as_in_default_domain},
};

}  // namespace

Family qlinear_operators() { return kQLinearOperators; }

}  // namespace sprat::onnx
