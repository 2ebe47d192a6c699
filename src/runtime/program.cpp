#include "runtime/program.h"

#include <algorithm>
#include <set>

namespace sprat::runtime {
namespace {

int64_t constant_bytes(const Routine& routine, std::set<const std::byte*>& seen) {
  int64_t bytes = 0;
  for (const auto& [slot, tensor] : routine.constants) {
    if (seen.insert(tensor.bytes().data()).second) bytes += std::ssize(tensor.bytes());
  }
  for (const Stage& stage : routine.stages) {
    if (!stage.control) continue;
    for (const Routine& region : stage.control->regions) bytes += constant_bytes(region, seen);
  }
  return bytes;
}

void find_extensions(Routine& routine, std::span<const CompiledPart> parts) {
  for (Stage& stage : routine.stages) {
    for (const PartCall& call : stage.calls) {
      for (size_t i = 0; i < call.outputs.size(); ++i) {
        const std::optional<size_t> input = parts[call.part].part->input_extended_by(i);
        routine.slots[call.outputs[i]].extends = input ? std::optional(call.inputs[*input]) : std::nullopt;
      }
    }
    if (!stage.control) continue;
    for (Routine& region : stage.control->regions) find_extensions(region, parts);
  }
}

}  // namespace

Program::Program(ProgramSpec spec) : spec_(std::move(spec)) {
  for (Method& method : spec_.methods) plan_lifetimes(method.body);
  std::vector<size_t> counts(spec_.contexts.size());
  for (const size_t home : spec_.homes) {
    const BackendContext& entry = spec_.contexts.at(home);
    parts_.push_back({entry.backend, &entry.context->part(counts[home]++)});
  }
  std::vector<const backend::MemorySpace*> spaces;
  spaces.reserve(parts_.size());
  for (const CompiledPart& part : parts_) {
    const backend::MemorySpace* space = spaces.emplace_back(part.part->space());
    if (space && std::ranges::count(spaces_, space) == 0) spaces_.push_back(space);
  }
  for (Method& method : spec_.methods) {
    plan_residence(method.body, spaces);
    find_extensions(method.body, parts_);
  }
}

void Program::trim() const {
  for (const BackendContext& entry : spec_.contexts) entry.context->trim();
}

const Method& Program::method(std::string_view name) const {
  std::vector<std::string> names;
  for (const Method& method : spec_.methods) {
    if (method.name == name) return method;
    names.push_back(method.name);
  }
  fail_on_method(name, names);
}

int64_t Program::weight_bytes() const {
  int64_t bytes = 0;
  for (const BackendContext& entry : spec_.contexts) bytes += entry.context->weight_bytes();
  std::set<const std::byte*> seen;
  for (const Method& method : spec_.methods) bytes += constant_bytes(method.body, seen);
  return bytes;
}

void fail_on_method(std::string_view name, std::span<const std::string> names) {
  std::vector<std::string> quoted;
  for (const std::string& known : names) quoted.push_back(in_quotes(known));
  fail(ErrorCode::invalid_argument, "there is no method ", in_quotes(name), "; the model has ",
       join(quoted, ", "));
}

}  // namespace sprat::runtime
