#include "onnx/export/export.h"

#include <algorithm>

#include "onnx/export/graph_writer.h"
#include "onnx/export/spell_out.h"

namespace sprat::onnx {
namespace {

void reserve_value_names(const ir::Graph& graph, UniqueNames& names) {
  for (const ir::Value* input : graph.inputs()) names.reserve(input->name);
  for (const ir::Node* node : graph.nodes()) {
    for (const ir::Value* operand : node->inputs()) names.reserve(operand->name);
    for (const ir::Value* result : node->outputs()) names.reserve(result->name);
    for (const ir::Graph& region : node->regions()) reserve_value_names(region, names);
  }
}

ModelDraft draft_of(const ir::Model& model, const Original& original, int64_t opset) {
  ModelWriter writer{.original = original, .draft = {.opset = opset}};
  writer.draft.graph.name = original.graph_name.empty() ? "graph" : original.graph_name;
  reserve_value_names(model.graph, writer.value_names);
  GraphWriter out(writer, writer.draft.graph, nullptr);

  const auto port = [&](const ir::Port& declared, const ir::Value* value) {
    writer.value_names.claim(declared.name);
    ValueDraft draft = out.describe(declared.name, value->type());
    for (size_t axis = 0; axis < declared.axis_names.size(); ++axis) {
      if (!declared.axis_names[axis].empty()) draft.axis_names.at(axis) = declared.axis_names[axis];
    }
    return draft;
  };
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const ir::Value* value = model.graph.inputs()[i];
    const ValueDraft input = port(model.inputs[i], value);
    for (int64_t axis = 0; axis < value->rank(); ++axis) {
      const std::optional<ir::Symbol> symbol = value->shape()[axis].as_symbol();
      if (symbol) writer.axis_names.try_emplace(symbol->id, input.axis_names[axis]);
    }
    out.add_input(value, input);
  }
  std::vector<ValueDraft> outputs;
  outputs.reserve(model.outputs.size());
  for (size_t i = 0; i < model.outputs.size(); ++i)
    outputs.push_back(port(model.outputs[i], model.graph.outputs()[i]));
  out.write(model.graph, std::move(outputs));

  remove_unread(writer.draft);
  name_nodes(writer.draft);
  return std::move(writer.draft);
}

}  // namespace

Exported export_model(ir::Model& model, const Original& original, const Destination& destination) {
  const int64_t opset = std::max(original.opset, kOldestWrittenOpset);
  spell_out(model.graph, opset);
  const ModelDraft draft = draft_of(model, original, opset);
  return {.opset = draft.opset,
          .node_count = node_count(draft.graph),
          .data_path = save(draft, original, destination)};
}

}  // namespace sprat::onnx
