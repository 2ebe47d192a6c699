#include "run_record.h"

#include "description.h"
#include "lists.h"
#include "text.h"

namespace sprat::python {
namespace {

nb::list positions_in(const std::set<size_t>& positions) {
  return list_of(positions, [](size_t position) { return position; });
}

nb::object part_or_none(int32_t part) { return part < 0 ? nb::none() : nb::object(nb::int_(part)); }

nb::dict detailed_step_entry(const runtime::StepRecord& step, const runtime::RunRecord::StepDetail& detail) {
  nb::dict entry = timed_step_entry(step);
  entry["operators"] =
      list_of(step.info.origin.sources(), [](const ir::SourceNode& source) { return shown(source.op_type); });
  entry["reference"] = step.info.reference;
  entry["part"] = detail.part;
  entry["runs"] = detail.runs;
  entry["read_bytes"] = detail.read_bytes;
  entry["written_bytes"] = detail.written_bytes;
  entry["sources"] = positions_in(detail.sources);
  entry["inputs"] = positions_in(detail.inputs);
  entry["outputs"] = positions_in(detail.outputs);
  return entry;
}

nb::dict event_entry(const runtime::RunRecord::Event& event) {
  const backend::Span& span = event.span;
  nb::dict entry;
  entry["activity"] = shown(to_string(span.activity));
  entry["part"] = part_or_none(span.part);
  entry["step"] = span.activity == backend::Activity::step ? nb::object(nb::int_(span.step)) : nb::none();
  entry["on_device"] = span.on_device;
  entry["start"] = span.start;
  entry["seconds"] = span.seconds;
  entry["arena_bytes"] = event.arena_bytes;
  entry["device_bytes"] = event.device_bytes;
  return entry;
}

}  // namespace

nb::dict timed_step_entry(const runtime::StepRecord& step) {
  nb::dict entry = step_entry(step);
  entry["backend"] = shown(step.backend);
  entry["seconds"] = step.seconds;
  entry["flops"] = step.info.flops;
  return entry;
}

nb::dict run_record_to_python(const runtime::RunRecord& record) {
  nb::list steps;
  for (size_t i = 0; i < record.steps.size(); ++i)
    steps.append(detailed_step_entry(record.steps[i], record.details[i]));
  nb::dict result;
  result["seconds"] = record.seconds;
  result["arena_bytes"] = record.arena_bytes;
  result["parts"] = list_of(record.parts, [](const auto& numbered) {
    nb::dict entry;
    entry["number"] = numbered.first;
    entry["backend"] = shown(numbered.second.backend);
    entry["configuration"] = shown(numbered.second.configuration);
    entry["calls"] = numbered.second.calls;
    return entry;
  });
  result["steps"] = steps;
  result["overheads"] = list_of(record.overheads, [](const auto& overhead) {
    nb::dict entry;
    entry["activity"] = shown(to_string(overhead.first.second));
    entry["part"] = part_or_none(overhead.first.first);
    entry["seconds"] = overhead.second;
    return entry;
  });
  result["events"] = list_of(record.events, event_entry);
  result["has_all_events"] = record.has_all_events;
  return result;
}

}  // namespace sprat::python
