#include "backends/qnn/part/part_record.h"

#include "backend/flops.h"

namespace sprat::qnn {
namespace {

void write_edge(std::span<const ir::TensorType> types, std::span<const Crossing> crossings, ir::Writer& out) {
  out.number(types.size());
  for (const ir::TensorType& type : types) out.type(type);
  out.number(crossings.size());
  for (const Crossing& crossing : crossings) {
    out.text(crossing.name);
    out.number(crossing.position);
    out.number(crossing.axis_size);
    out.text(crossing.reader);
  }
}

void read_edge(ir::Reader& in, std::vector<ir::TensorType>& types, std::vector<Crossing>& crossings) {
  for (size_t left = in.count(); left > 0; --left) {
    if (!ir::is_static(types.emplace_back(in.type()).shape)) fail_damaged("a QNN part has a dynamic shape");
  }
  for (size_t left = in.count(); left > 0; --left) {
    const Crossing& crossing =
        crossings.emplace_back(Crossing{std::string(in.text()), in.index(types.size(), "value of a part"),
                                        in.size(), std::string(in.text())});
    const DType dtype = types[crossing.position].dtype;
    if (crossing.axis_size > 0 && dtype != DType::i32 && dtype != DType::i64)
      fail_damaged("indices are ", dtype);
  }
}

}  // namespace

PartRecord record_of(const ir::Graph& part, const Lowered& lowered) {
  PartRecord record = {.graph = lowered.graph.name, .inputs = lowered.inputs, .outputs = lowered.outputs};
  for (const ir::Value* input : part.inputs()) record.input_types.push_back(input->type());
  for (const ir::Value* output : part.outputs()) record.output_types.push_back(output->type());
  for (const ir::Node* node : part.nodes()) {
    record.origin = record.origin.merged(node->origin);
    record.flops += backend::flops_of(*node).value();
  }
  for (const TensorSpec& tensor : lowered.graph.tensors)
    record.highest_rank = std::max(record.highest_rank, std::ssize(tensor.shape));
  for (const OpSpec& op : lowered.graph.ops) ++record.operators[op.type];
  return record;
}

void write_record(const PartRecord& record, ir::Writer& out) {
  out.text(record.graph);
  write_edge(record.input_types, record.inputs, out);
  write_edge(record.output_types, record.outputs, out);
  out.origin(record.origin);
  out.number(record.flops);
  out.number(record.highest_rank);
  out.number(record.operators.size());
  for (const auto& [type, count] : record.operators) {
    out.name(type);
    out.number(count);
  }
}

PartRecord read_record(ir::Reader& in) {
  PartRecord record = {.graph = std::string(in.text())};
  read_edge(in, record.input_types, record.inputs);
  read_edge(in, record.output_types, record.outputs);
  if (record.outputs.size() != record.output_types.size()) fail_damaged("a QNN part lacks an output");
  for (size_t i = 0; i < record.outputs.size(); ++i) {
    if (record.outputs[i].position != i || record.outputs[i].axis_size > 0)
      fail_damaged("a QNN part's outputs are out of order");
  }
  record.origin = in.origin();
  record.flops = in.size();
  record.highest_rank = in.size();
  for (size_t left = in.count(); left > 0; --left) {
    const std::string type(in.name());
    record.operators[type] = in.size();
  }
  return record;
}

}  // namespace sprat::qnn
