// Products and activations that ONNX Runtime's optimiser has joined. They come apart, and the passes and back
// ends join them in their own way.
#include "onnx/contrib/standard.h"
#include "onnx/operators/axes.h"
#include "onnx/operators/table.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

Term gelu_of(NodeContext& node, Term x, bool tanh_approximation) {
  return x.with(node.add(Op::gelu, {x}, ir::GeluAttrs{tanh_approximation}));
}

template <bool kTanhApproximation>
Value* biased_gelu(NodeContext& node) {
  return gelu_of(node, with_bias(node, {node, node.input(0)}, 1), kTanhApproximation);
}

Value* quick_gelu(NodeContext& node) {
  const Term x(node, node.input(0));
  return x * (x * node.real("alpha", 1.702F)).map(Op::sigmoid);
}

Value* bias_split_gelu(NodeContext& node) {
  const Term x = with_bias(node, {node, node.input_of_rank(0, 1)}, 1);
  const ir::Dim half = ir::floor_div(x->shape().back(), 2);
  const std::vector<Value*> halves = split_into(node, x, x->rank() - 1, {half, half});
  return x.with(halves[0]) * gelu_of(node, x.with(halves[1]), false);
}

Term activated(NodeContext& node, Term x, const std::vector<float>& parameters) {
  if (!node.has("activation")) return x;
  const std::string_view name =
      node.choice("activation", {"Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "HardSwish", "LeakyRelu",
                                 "Elu", "ThresholdedRelu", "HardSigmoid", "Clip"});
  const auto parameter = [&](size_t index) {
    if (index >= parameters.size())
      fail(ErrorCode::invalid_model, "its activation ", name, " needs ", index + 1, " parameters or more");
    return parameters[index];
  };
  if (name == "Clip") return x.clamp(parameter(0), parameter(1));
  if (name == "HardSigmoid")
    return standard(node, name, {x}, {{"alpha", parameter(0)}, {"beta", parameter(1)}});
  if (name == "LeakyRelu" || name == "Elu" || name == "ThresholdedRelu")
    return standard(node, name, {x}, {{"alpha", parameter(0)}});
  return standard(node, name, {x});
}

Value* fused_conv(NodeContext& node) {
  Term y = standard_conv(node, node.input(0), node.input(1), node.optional_input(2));
  if (node.optional_input(3)) y = y + input_shaped(node, 3, "the addend", y->shape());
  return activated(node, y, node.reals("activation_params").value_or(std::vector<float>()));
}

Value* fused_gemm(NodeContext& node) {
  std::vector<float> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta"}) {
    if (!node.has(name)) break;
    parameters.push_back(node.real(name));
  }
  const Term y = standard(node, "Gemm", {node.input(0), node.input(1), node.optional_input(2)},
                          {{"alpha"}, {"beta"}, {"transA"}, {"transB"}});
  return activated(node, y, parameters);
}

Value* fused_matmul(NodeContext& node) {
  const auto operand = [&](size_t index, std::string_view batch_flag, std::string_view matrix_flag) {
    Value* x = node.input_of_rank(index, 1);
    if (node.flag(batch_flag)) x = move_axis(node, node.input_of_rank(index, 3), 0, x->rank() - 2);
    const bool is_transposed = node.flag(matrix_flag) && x->rank() > 1;
    return is_transposed ? move_axis(node, x, x->rank() - 1, x->rank() - 2) : x;
  };
  return standard(node, "MatMul",
                  {operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")}) *
         node.real("alpha", 1);
}

constexpr Operator kFusedOperators[] = {
    {"com.microsoft.BiasGelu", 2, biased_gelu<false>}, {"com.microsoft.BiasSplitGelu", 2, bias_split_gelu},
    {"com.microsoft.FastGelu", 2, biased_gelu<true>},  {"com.microsoft.FusedConv", 4, fused_conv},
    {"com.microsoft.FusedGemm", 3, fused_gemm},        {"com.microsoft.FusedMatMul", 2, fused_matmul},
    {"com.microsoft.Gelu", 1, biased_gelu<false>},     {"com.microsoft.QuickGelu", 1, quick_gelu},
};

}  // namespace

Family fused_operators() { return kFusedOperators; }

}  // namespace sprat::onnx
