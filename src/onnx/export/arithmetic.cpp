// Elementwise operators, reductions, products, windows and norms.
#include <algorithm>
#include <cmath>

#include "onnx/export/forms.h"
#include "onnx/export/operators.h"
#include "onnx/file/tensor_loader.h"

namespace sprat::onnx {
namespace {

using ir::Op;

constexpr std::pair<Op, std::string_view> kElementwiseNames[] = {
    {Op::abs, "Abs"},         {Op::neg, "Neg"},         {Op::sign, "Sign"},
    {Op::floor, "Floor"},     {Op::ceil, "Ceil"},       {Op::round, "Round"},
    {Op::sqrt, "Sqrt"},       {Op::exp, "Exp"},         {Op::log, "Log"},
    {Op::sin, "Sin"},         {Op::cos, "Cos"},         {Op::tanh, "Tanh"},
    {Op::erf, "Erf"},         {Op::sigmoid, "Sigmoid"}, {Op::clamp, "Clip"},
    {Op::is_nan, "IsNaN"},    {Op::logical_not, "Not"}, {Op::cast, "Cast"},
    {Op::add, "Add"},         {Op::sub, "Sub"},         {Op::mul, "Mul"},
    {Op::div, "Div"},         {Op::pow, "Pow"},         {Op::floor_mod, "Mod"},
    {Op::trunc_mod, "Mod"},   {Op::min, "Min"},         {Op::max, "Max"},
    {Op::equal, "Equal"},     {Op::less, "Less"},       {Op::less_equal, "LessOrEqual"},
    {Op::logical_and, "And"}, {Op::logical_or, "Or"},   {Op::logical_xor, "Xor"},
    {Op::select, "Where"},    {Op::gelu, "Gelu"},       {Op::hard_swish, "HardSwish"},
    {Op::atan, "Atan"}};

// Engines fuse a bias only if it is a vector, so operands lose the unit axes that the import put in front.
GraphWriter::Inputs broadcast_operands(GraphWriter& out, const ir::Node& node) {
  std::vector<ir::Shape> shapes;
  for (const ir::Value* operand : node.inputs()) {
    const ir::Shape shortest = without_leading_ones(operand->shape());
    const ir::Node* producer = operand->producer();
    const bool was_aligned = producer && producer->op() == Op::reshape &&
                             producer->input(0)->rank() < operand->rank() &&
                             without_leading_ones(producer->input(0)->shape()) == shortest;
    const bool is_vector = operand->constant() && shortest.size() <= 1;
    shapes.push_back(is_vector ? shortest : was_aligned ? producer->input(0)->shape() : operand->shape());
  }
  // One of them must still give the result its rank.
  const int64_t rank = node.output()->rank();
  if (std::ranges::none_of(shapes, [&](const ir::Shape& shape) { return std::ssize(shape) == rank; })) {
    const auto full = std::ranges::find(node.inputs(), rank, &ir::Value::rank);
    shapes[full - node.inputs().begin()] = (*full)->shape();
  }
  GraphWriter::Inputs names;
  for (size_t i = 0; i < shapes.size(); ++i) names.push_back(out.name_of(node.input(i), shapes[i]));
  return names;
}

// Whether it wrote an addition and the product before it as one Gemm.
bool write_biased_product(GraphWriter& out, const ir::Node& sum) {
  for (const size_t side : {0, 1}) {
    const ir::Value* product = sum.input(side);
    const ir::Node* matmul = product->producer();
    if (!matmul || matmul->op() != Op::matmul || !matmul->attrs<ir::MatMulAttrs>().transpose_b ||
        !product->only_user() || product->shape() != sum.output()->shape()) {
      continue;
    }
    const ir::Value* bias = sum.input(1 - side);
    GraphWriter::Inputs inputs = out.names_of(matmul->inputs());
    inputs.push_back(out.name_of(bias, without_leading_ones(bias->shape())));
    out.add_result("Gemm", std::move(inputs), {{"transB", 1}});
    return true;
  }
  return false;
}

// Of a convolution or a pool.
template <class Attrs>
AttributeDrafts window_attributes(const ir::Node& node, const Attrs& attrs, const ir::Shape& window) {
  AttributeDrafts attributes = {{"strides", attrs.strides}};
  if (ir::is_static(window)) attributes.push_back({"kernel_shape", ir::to_ints(window)});
  // An average pool has this attribute only from opset 19.
  if (node.op() == Op::conv || attrs.dilations != ir::Ints(window.size(), 1)) {
    attributes.push_back({"dilations", attrs.dilations});
  }
  ir::Shape pads = attrs.before;
  pads.insert(pads.end(), attrs.after.begin(), attrs.after.end());
  if (ir::is_static(pads)) {
    attributes.push_back({"pads", ir::to_ints(pads)});
  } else if (const std::optional<std::string> mode = automatic_padding(node)) {
    attributes.push_back({"auto_pad", *mode});
  } else {
    fail(ErrorCode::unsupported, node.origin,
         ": ONNX cannot state its padding, which depends on the inputs' sizes; ", "fix those");
  }
  return attributes;
}

}  // namespace

void write_elementwise(GraphWriter& out, const ir::Node& node) {
  if (node.op() == Op::add && write_biased_product(out, node)) return;
  const auto* const entry =
      std::ranges::find(kElementwiseNames, node.op(), &std::pair<Op, std::string_view>::first);
  if (entry == std::end(kElementwiseNames)) internal_error(cat(node.op(), " was not spelled out"));

  GraphWriter::Inputs inputs = broadcast_operands(out, node);
  AttributeDrafts attributes;
  const DType dtype = node.output()->dtype();
  if (node.op() == Op::clamp) {
    const auto [low, high] = node.attrs<ir::ClampAttrs>();
    if (low == 0 && std::isinf(high) && high > 0) return out.add_result("Relu", std::move(inputs));
    for (const float bound : {low, high}) inputs.push_back(out.constant(ir::Tensor::scalar(dtype, bound)));
  }
  if (node.op() == Op::cast) attributes.push_back({"to", data_type_of(dtype)});
  if (node.op() == Op::trunc_mod) attributes.push_back({"fmod", 1});
  if (node.op() == Op::gelu && node.attrs<ir::GeluAttrs>().tanh_approximation) {
    attributes.push_back({"approximate", "tanh"});
  }
  out.add_result(std::string(entry->second), std::move(inputs), std::move(attributes));
}

void write_reduction(GraphWriter& out, const ir::Node& node, bool keeps_axes) {
  GraphWriter::Inputs inputs = out.names_of(node.inputs());
  AttributeDrafts attributes = {{"keepdims", int64_t{keeps_axes}}};
  if (node.op() == Op::arg_reduce) {
    const auto& attrs = node.attrs<ir::ArgReduceAttrs>();
    attributes.push_back({"axis", attrs.axis});
    attributes.push_back({"select_last_index", int64_t{attrs.last_of_equals}});
    return out.add_result(attrs.smallest ? "ArgMin" : "ArgMax", std::move(inputs), std::move(attributes));
  }
  auto [kind, axes] = node.attrs<ir::ReduceAttrs>();
  if (axes.empty()) return out.add_result("Identity", std::move(inputs));  // To ONNX, none means all.
  // Engines recognise a norm by its means' axes, counted from the end.
  if (kind == ir::ReduceKind::mean && keeps_axes && are_last_axes(axes, node.input(0)->rank())) {
    for (int64_t& axis : axes) axis -= node.input(0)->rank();
  }
  if (kind == ir::ReduceKind::sum || out.opset() >= kOpsetOfAxesAsInput) {
    inputs.push_back(out.integers(axes));
  } else {
    attributes.push_back({"axes", axes});
  }
  constexpr const char* kByKind[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax"};
  out.add_result(kByKind[static_cast<size_t>(kind)], std::move(inputs), std::move(attributes));
}

void write_matmul(GraphWriter& out, const ir::Node& node) {
  if (node.attrs<ir::MatMulAttrs>().transpose_b) {
    return out.add_result("Gemm", out.names_of(node.inputs()), {{"transB", 1}});
  }
  out.add_result("MatMul", out.names_of(node.inputs()));
}

void write_conv(GraphWriter& out, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  AttributeDrafts attributes = window_attributes(node, attrs, window_of(node));
  attributes.push_back({"group", attrs.groups});
  out.add_result("Conv", out.names_of(node.inputs()), std::move(attributes));
}

void write_pool(GraphWriter& out, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::PoolAttrs>();
  const bool is_average = attrs.kind == ir::PoolKind::average;
  AttributeDrafts attributes = window_attributes(node, attrs, window_of(node));
  if (attrs.ceil_mode) attributes.push_back({"ceil_mode", 1});
  if (is_average && attrs.count_padding) attributes.push_back({"count_include_pad", 1});
  out.add_result(is_average ? "AveragePool" : "MaxPool", out.names_of(node.inputs()), std::move(attributes));
}

void write_normalize(GraphWriter& out, const ir::Node& node) {
  const NormForm form = norm_form(node, out.opset()).value();
  const ir::Value* x = node.input(0);
  GraphWriter::Inputs inputs = {out.name_of(x)};
  for (const ir::Value* parameter : node.inputs().subspan(1))
    inputs.push_back(out.name_of(parameter, form.parameters));
  AttributeDrafts attributes = {{"epsilon", node.attrs<ir::NormalizeAttrs>().epsilon}};
  if (form.axis) attributes.push_back({"axis", *form.axis});
  out.add_result(form.op_type, std::move(inputs), std::move(attributes));
}

}  // namespace sprat::onnx
