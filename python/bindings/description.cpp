#include "description.h"

#include <nanobind/stl/optional.h>

#include "backend/registry.h"
#include "lists.h"
#include "text.h"

namespace sprat::python {
namespace {

// A number or a name.
template <class Number>
nb::object either(const std::variant<Number, std::string>& value) {
  if (const auto* name = std::get_if<std::string>(&value)) return shown(*name);
  return nb::int_(std::get<Number>(value));
}

nb::list names_in(const ir::Origin& origin) {
  return list_of(origin.sources(), [](const ir::SourceNode& source) { return shown(source.name); });
}

nb::dict refusal_entry(const compiler::RefusalReport& refusal) {
  nb::dict entry;
  entry["backend"] = shown(refusal.backend);
  entry["reason"] = shown(refusal.reason);
  return entry;
}

nb::dict node_entry(const compiler::NodeReport& node) {
  nb::dict entry;
  entry["operator"] = shown(to_string(node.op));
  entry["names"] = names_in(node.origin);
  entry["refusals"] = list_of(node.refusals, refusal_entry);
  return entry;
}

nb::dict part_entry(const compiler::PartReport& part) {
  nb::dict entry;
  entry["number"] = part.number;
  entry["backend"] = shown(part.backend);
  entry["region"] = part.region.empty() ? nb::none() : nb::object(shown(part.region));
  entry["nodes"] = list_of(part.nodes, node_entry);
  return entry;
}

nb::dict broken_group_entry(const compiler::BrokenGroupReport& group) {
  nb::dict entry = refusal_entry(group.refusal);
  entry["name"] = shown(group.name);
  entry["path"] = list_of(group.path, [](const ir::Origin& origin) { return shown(to_string(origin)); });
  return entry;
}

nb::dict crossing_entry(const runtime::Crossing& crossing) {
  nb::dict entry;
  entry["source"] = either(crossing.from);
  entry["target"] = either(crossing.to);
  entry["name"] = shown(crossing.name);
  entry["dtype"] = shown(to_string(crossing.type.dtype));
  entry["shape"] = list_of(crossing.type.shape, [](const ir::Dim& size) {
    return size.is_constant() ? nb::object(nb::int_(size.value())) : nb::none();
  });
  entry["bytes"] = crossing.bytes;
  return entry;
}

nb::dict memory_entry(const compiler::Footprint& footprint) {
  nb::dict entry;
  entry["total_bytes"] = footprint.total();
  entry["weight_bytes"] = footprint.weights;
  entry["table_bytes"] = footprint.tables;
  entry["arena_bytes"] = footprint.arena;
  entry["input_bytes"] = footprint.inputs;
  entry["output_bytes"] = footprint.outputs;
  entry["state_bytes"] = footprint.state;
  entry["device_weight_bytes"] = footprint.device_weights;
  entry["device_work_bytes"] = footprint.device_work;
  entry["bookkeeping_bytes"] = footprint.bookkeeping;
  entry["whole_table_bytes"] = footprint.whole_tables;
  entry["why_more"] = footprint.why_more.empty() ? nb::none() : nb::object(shown(footprint.why_more));
  return entry;
}

}  // namespace

nb::list ports_to_python(const std::vector<runtime::TensorSpec>& specs) {
  return list_of(specs, [](const runtime::TensorSpec& spec) {
    const nb::object dtype = spec.dtype ? nb::object(shown(to_string(*spec.dtype))) : nb::none();
    const nb::object shape = spec.shape ? nb::object(list_of(*spec.shape, either<int64_t>)) : nb::none();
    return nb::make_tuple(name_to_python(spec.name), dtype, shape, shown(spec.form));
  });
}

nb::dict step_entry(const runtime::StepRecord& step) {
  nb::dict entry;
  entry["kernel"] = shown(step.info.kernel);
  entry["nodes"] = names_in(step.info.origin);
  return entry;
}

nb::dict description_to_python(const compiler::Description& description) {
  nb::dict operators;
  for (const auto& [type, count] : description.operator_counts) operators[shown(type)] = count;
  nb::dict result;
  result["operators"] = operators;
  result["weight_bytes"] = description.weight_bytes;
  result["arena_bytes"] = description.survey.arena_bytes;
  result["memory"] = memory_entry(description.footprint);
  result["flops"] = description.survey.flops;
  result["highest_rank_before"] = description.report.highest_rank_before;
  result["highest_rank_after"] = description.report.highest_rank_after;
  result["parts"] = list_of(description.report.parts, part_entry);
  result["crossings"] = list_of(description.survey.crossings, crossing_entry);
  result["broken_groups"] = list_of(description.report.broken_groups, broken_group_entry);
  result["steps"] = list_of(description.survey.steps, [](const runtime::StepRecord& step) {
    nb::dict entry = step_entry(step);
    entry["backend"] = shown(step.backend);
    entry["reference"] = step.info.reference;
    return entry;
  });
  return result;
}

nb::dict summary_to_python(const format::Summary& summary) {
  nb::dict needs;
  for (const format::Need& need : summary.needs) needs[shown(need.configuration)] = need.has_fallback;
  nb::dict settings;
  const auto put = [&](const char* name, const auto& setting) {
    if (setting) settings[name] = *setting;
  };
  put("threads", summary.settings.threads);
  put("seed", summary.settings.seed);
  put("memory_limit", summary.settings.memory_limit);
  put("strict", summary.settings.strict);
  put("verify_weights", summary.settings.verify_weights);

  nb::dict result;
  result["version"] = summary.version;
  result["structure_bytes"] = summary.structure_bytes;
  result["total_bytes"] = summary.total_bytes;
  result["needs"] = needs;
  result["has_self_test"] = summary.has_self_test;
  result["settings"] = settings;
  result["methods"] = list_of(summary.methods, [](const format::MethodSummary& method) {
    return nb::make_tuple(name_to_python(method.name), ports_to_python(method.signature.inputs()),
                          ports_to_python(method.signature.outputs()));
  });
  result["options"] = list_of(summary.compile_options, [](const auto& option) {
    return nb::make_tuple(shown(option.first), shown(option.second));
  });
  result["sections"] = list_of(summary.sections, [](const format::Section& section) {
    return nb::make_tuple(section.offset, section.size, section.alignment, section.method,
                          section.is_self_test);
  });
  return result;
}

nb::dict device_counters() {
  nb::dict devices;
  for (const backend::DeviceCounters& counters : backend::device_counters()) {
    nb::dict entry;
    entry["opened"] = counters.opened;
    entry["closed"] = counters.closed;
    entry["failed"] = counters.failed;
    entry["reused"] = counters.reused;
    entry["contexts_created"] = counters.contexts_created;
    entry["contexts_freed"] = counters.contexts_freed;
    devices[shown(counters.configuration)] = entry;
  }
  return devices;
}

}  // namespace sprat::python
