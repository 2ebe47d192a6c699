#include "onnx/export/operators.h"

#include <algorithm>

namespace sprat::onnx {
namespace {

const KeptNode& kept_for(GraphWriter& out, const ir::Node& node) {
  return out.model().original.nodes.at(node.attrs<ir::ForeignAttrs>().node);
}

// By their number, the results that one of ONNX's nodes gives along with this one; null where it gives none.
std::vector<const ir::Value*> results_with(GraphWriter& out, const ir::Node& node) {
  const KeptNode& kept = kept_for(out, node);
  std::vector<const ir::Value*> results(kept.output);
  results.push_back(node.output());
  if (!kept.first_of_node || node.inputs().empty()) return results;
  for (const ir::Use& use : node.input(0)->uses()) {
    if (!use.node || use.node->op() != ir::Op::foreign || out.is_bound(use.node->output())) continue;
    const KeptNode& other = kept_for(out, *use.node);
    if (other.first_of_node != kept.first_of_node || !std::ranges::equal(use.node->inputs(), node.inputs()))
      continue;
    results.resize(std::max(results.size(), other.output + 1));
    if (!results[other.output]) results[other.output] = use.node->output();
  }
  return results;
}

void write_kept_node(GraphWriter& out, const ir::Node& node) {
  const KeptNode& kept = kept_for(out, node);
  GraphWriter::Inputs inputs;
  size_t next = 0;
  for (const bool is_present : kept.has_input)
    inputs.push_back(is_present ? out.name_of(node.input(next++)) : "");
  std::vector<ValueDraft> outputs;
  if (kept.measured_axis) {
    const ValueDraft whole =
        outputs.emplace_back(out.make_up(kept.op_type + "_output", kept.required_outputs.at(0)));
    out.add_node(kept.op_type, std::move(inputs), std::move(outputs), kept.attributes);
    const std::string shape = out.add_step("Shape", {whole.name}, {DType::i64, {whole.type.rank()}});
    return out.add_result("Gather", {shape, out.constant(ir::Tensor::of({}, ir::Ints{*kept.measured_axis}))});
  }
  const std::vector<const ir::Value*> results = results_with(out, node);
  outputs.resize(std::max(results.size(), kept.required_outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i < results.size() && results[i]) {
      outputs[i] = out.define(results[i]);
    } else if (i < kept.required_outputs.size()) {
      outputs[i] = out.make_up(kept.op_type + "_unused", kept.required_outputs[i]);
    }
  }
  out.add_node(kept.op_type, std::move(inputs), std::move(outputs), kept.attributes);
  out.sizes().offer_sizes_from_data(out.name_of(node.output()), node.output()->shape());
}

void write_dims(GraphWriter& out, const ir::Node& node) {
  const auto& [shape, values] = node.attrs<ir::DimsAttrs>();
  const std::string list = out.sizes().list(values);
  if (shape.size() == 1) return out.bind(node.output(), list);
  write_reshape(out, list, {std::ssize(values)}, out.define(node.output()));
}

void write_iota(GraphWriter& out, const ir::Node& node) {
  const ValueDraft count = out.make_up("count", {DType::i64, {}});
  write_reshape(out, out.sizes().list(node.output()->shape()), {1}, count);
  const auto number = [&](double value) { return out.constant(ir::Tensor::scalar(DType::i64, value)); };
  out.add_result("Range", {number(0), count.name, number(1)});
}

void write_cumsum(GraphWriter& out, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::CumsumAttrs>();
  out.add_result("CumSum",
                 {out.name_of(node.input(0)), out.constant(ir::Tensor::of({}, ir::Ints{attrs.axis}))},
                 {{"exclusive", int64_t{attrs.exclusive}}, {"reverse", int64_t{attrs.reverse}}});
}

}  // namespace

void write_node(GraphWriter& out, const ir::Node& node) {
  using ir::Op;
  const auto along_axis = [&](const char* op_type, const char* attribute = "axis") {
    out.add_result(op_type, out.names_of(node.inputs()), {{attribute, node.attrs<ir::AxisAttrs>().axis}});
  };
  switch (node.op()) {
    case Op::fence: return out.bind(node.output(), out.name_of(node.input(0)));
    case Op::quantize:
    case Op::dequantize: return write_quantize_or_dequantize(out, node);
    case Op::reshape: return write_reshape(out, node);
    case Op::broadcast: return write_broadcast(out, node);
    case Op::transpose: return write_transpose(out, node);
    case Op::slice: return write_slice(out, node);
    case Op::concat: return along_axis("Concat");
    case Op::pad: return write_pad(out, node);
    case Op::gather: return along_axis("Gather");
    case Op::gather_elements: return along_axis("GatherElements");
    case Op::gather_nd: return along_axis("GatherND", "batch_dims");
    case Op::scatter_elements:
    case Op::scatter_nd: return write_scatter(out, node);
    case Op::reduce:
    case Op::arg_reduce: return write_reduction(out, node, true);
    case Op::cumsum: return write_cumsum(out, node);
    case Op::dynamic_scale:
    case Op::dynamic_zero_point: return write_dynamic_quantization(out, node);
    case Op::matmul: return write_matmul(out, node);
    case Op::integer_matmul: return write_integer_matmul(out, node);
    case Op::conv: return write_conv(out, node);
    case Op::call:
    case Op::random_key:
    case Op::integer_conv:
    case Op::lstm:
      fail(ErrorCode::unsupported, node.origin,
           ": it can be written only as it stands, which needs the default ",
           "domain and the model's own opset; inline its function, or run the model without optimising it");
    case Op::pool: return write_pool(out, node);
    case Op::iota: return write_iota(out, node);
    case Op::foreign: return write_kept_node(out, node);
    case Op::softmax: {
      const auto& attrs = node.attrs<ir::SoftmaxAttrs>();
      // Some engines' patterns ask for the last axis in this spelling.
      const int64_t axis = attrs.axis == node.output()->rank() - 1 ? -1 : attrs.axis;
      return out.add_result(attrs.logarithm ? "LogSoftmax" : "Softmax", out.names_of(node.inputs()),
                            {{"axis", axis}});
    }
    case Op::normalize: return write_normalize(out, node);
    case Op::dims: return write_dims(out, node);
    case Op::read_dims: {
      const std::vector<ir::Dim>& symbols = node.attrs<ir::DimsAttrs>().values;
      return out.sizes().offer_list(out.name_of(node.input(0), {std::ssize(symbols)}), symbols);
    }
    case Op::branch: return write_branch(out, node);
    case Op::loop: return write_loop(out, node);
    default: return write_elementwise(out, node);
  }
}

}  // namespace sprat::onnx
