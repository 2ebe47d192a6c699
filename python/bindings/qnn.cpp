#include "qnn.h"

#include <algorithm>

#include "backends/qnn/part/context.h"
#include "call.h"
#include "compiler/model.h"
#include "devices/named_backends.h"
#include "text.h"

namespace sprat::python {
namespace {

// `slots` are the call's, and `ports` the method's.
nb::list qnn_ports(std::span<const qnn::Crossing> crossings, std::span<const runtime::SlotId> slots,
                   std::span<const runtime::SlotId> ports) {
  nb::list list;
  for (const qnn::Crossing& crossing : crossings) {
    const auto port = std::ranges::find(ports, slots[crossing.position]);
    const nb::object position = port == ports.end() ? nb::none() : nb::object(nb::int_(port - ports.begin()));
    list.append(nb::make_tuple(shown(crossing.name), position, crossing.axis_size));
  }
  return list;
}

nb::dict qnn_graph(const qnn::PartRecord& record) {
  nb::dict graph;
  nb::dict operators;
  for (const auto& [type, count] : record.operators) operators[shown(type)] = count;
  graph["name"] = shown(record.graph);
  graph["operators"] = operators;
  graph["highest_rank"] = record.highest_rank;
  graph["method"] = nb::none();
  return graph;
}

nb::dict qnn_binary(const compiler::Model& model) {
  const runtime::ProgramSpec& spec = model.program()->spec();
  const auto as_qnn = [](const runtime::BackendContext& entry) {
    return dynamic_cast<const qnn::Context*>(entry.context.get());
  };
  if (const auto count = std::ranges::count_if(spec.contexts, as_qnn); count != 1) {
    fail(ErrorCode::invalid_argument, "the model has parts on ", count,
         " QNN back ends, but a QNN binary is that of one; `sprat inspect --backends qnn,cpu` shows where "
         "its nodes go");
  }
  const auto entry = std::ranges::find_if(spec.contexts, as_qnn);
  const size_t home = entry - spec.contexts.begin();
  const qnn::Context& context = *as_qnn(*entry);
  nb::list graphs;
  for (const qnn::PartRecord& record : context.records()) graphs.append(qnn_graph(record));

  for (const runtime::Method& method : spec.methods) {
    const runtime::Routine& body = method.body;
    if (method.has_state() || body.stages.size() != 1 || body.stages[0].calls.size() != 1) continue;
    const runtime::PartCall& call = body.stages[0].calls[0];
    if (spec.homes[call.part] != home) continue;
    const auto index = std::ranges::count(std::span(spec.homes).first(call.part), home);
    const nb::object graph = graphs[index];
    graph["method"] = name_to_python(method.name);
    graph["inputs"] = qnn_ports(context.records()[index].inputs, call.inputs, body.inputs);
    graph["outputs"] = qnn_ports(context.records()[index].outputs, call.outputs, body.outputs);
  }
  nb::dict result;
  result["bytes"] = nb::bytes(context.binary().data(), context.binary().size());
  result["graphs"] = graphs;
  return result;
}

}  // namespace

void add_qnn(nb::module_& module) {
  module.def("set_qnn_folder", [](nb::handle folder) { qnn::set_default_folder(path_from_python(folder)); });
  module.def(
      "check_qnn", [] { devices::backend_named("qnn"); }, nb::call_guard<WithoutGil>());
  module.def("qnn_binary", qnn_binary);
}

}  // namespace sprat::python
