// Conversions between floats and quantised integers, and products of those.
#include "onnx/export/forms.h"
#include "onnx/export/operators.h"

namespace sprat::onnx {
namespace {

// The quantize that converts `x` by that very scale and zero point.
const ir::Node* quantize_by(const ir::Value* x, const ir::Value* scale, const ir::Value* zero_point) {
  if (!scale) return nullptr;
  for (const ir::Use& use : scale->uses()) {
    const ir::Node* node = use.node;
    if (node && node->op() == ir::Op::quantize && node->input(0) == x && node->input(1) == scale &&
        node->input(2) == zero_point) {
      return node;
    }
  }
  return nullptr;
}

// ONNX takes one for all, or for a matrix a vector, with one for each row of `a` or column of `b`.
std::string product_zero_point(GraphWriter& out, const ir::Value* zero_point) {
  const ir::Dim count = ir::element_count(zero_point->shape());
  if (count == 1) return out.name_of(zero_point, {});
  return zero_point->rank() == 2 ? out.name_of(zero_point, {count}) : out.name_of(zero_point);
}

}  // namespace

void write_quantize_or_dequantize(GraphWriter& out, const ir::Node& node) {
  const QuantizationForm form = quantization_form(node, out.opset()).value();
  AttributeDrafts attributes;
  if (form.axis) attributes.push_back({"axis", *form.axis});
  if (form.block_size) attributes.push_back({"block_size", *form.block_size});
  out.add_result(node.op() == ir::Op::quantize ? "QuantizeLinear" : "DequantizeLinear",
                 {out.name_of(node.input(0)), out.name_of(node.input(1), form.parameters),
                  out.name_of(node.input(2), form.parameters)},
                 std::move(attributes));
}

void write_dynamic_quantization(GraphWriter& out, const ir::Node& node) {
  const ir::Value* x = node.input(0);
  const bool is_scale = node.op() == ir::Op::dynamic_scale;
  const ir::Value* other = nullptr;
  for (const ir::Use& use : x->uses()) {
    const ir::Op wanted = is_scale ? ir::Op::dynamic_zero_point : ir::Op::dynamic_scale;
    if (use.node && use.node->op() == wanted && !out.is_bound(use.node->output())) other = use.node->output();
  }
  const ir::Value* scale = is_scale ? node.output() : other;
  const ir::Value* zero_point = is_scale ? other : node.output();
  const ir::Node* quantize = quantize_by(x, scale, zero_point);

  const auto result = [&](const ir::Value* value, ir::TensorType type) {
    return value ? out.define(value) : out.make_up("unused", std::move(type));
  };
  out.add_node("DynamicQuantizeLinear", {out.name_of(x)},
               {result(quantize ? quantize->output() : nullptr, {DType::u8, x->shape()}),
                result(scale, {DType::f32, {}}), result(zero_point, {DType::u8, {}})},
               {});
}

void write_integer_matmul(GraphWriter& out, const ir::Node& node) {
  out.add_result("MatMulInteger",
                 {out.name_of(node.input(0)), out.name_of(node.input(1)),
                  product_zero_point(out, node.input(2)), product_zero_point(out, node.input(3))});
}

}  // namespace sprat::onnx
