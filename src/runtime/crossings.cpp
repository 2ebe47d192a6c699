#include "runtime/crossings.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/symbol_scope.h"

namespace sprat::runtime {
namespace {

std::optional<int64_t> bytes_if_known(const ir::TensorType& type, const ir::Bindings& sizes) {
  const auto is_known = [&](ir::Symbol symbol) { return sizes.find(symbol).has_value(); };
  if (!std::ranges::all_of(ir::symbols_in(type.shape), is_known)) return std::nullopt;
  try {
    const int64_t bytes = checked_multiply(product(ir::evaluate(type.shape, sizes)), size_of(type.dtype));
    return bytes >= 0 ? std::optional(bytes) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It lies in a branch that these sizes would not take.
  }
}

// A value that a pass has made goes by the node that it stands for.
std::string name_of(const Slot& slot) {
  const std::vector<ir::SourceNode> sources = slot.origin.sources();
  return slot.name.empty() && !sources.empty() ? sources.back().name : slot.name;
}

void list_crossings(const Routine& routine, const Place& entry, const Place& exit, const ir::Bindings& sizes,
                    std::vector<Crossing>& crossings) {
  std::vector<std::optional<Place>> sources(routine.slots.size());
  const auto give = [&](std::span<const SlotId> ids, const Place& from) {
    for (const SlotId id : ids) sources[id] = from;
  };
  const auto take = [&](std::vector<SlotId> ids, const Place& to) {
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    for (const SlotId id : ids) {
      const std::optional<Place>& from = sources[id];
      if (!from || !(std::holds_alternative<size_t>(*from) || std::holds_alternative<size_t>(to))) continue;
      const Slot& slot = routine.slots[id];
      crossings.push_back({*from, to, name_of(slot), slot.type, bytes_if_known(slot.type, sizes)});
    }
  };

  give(routine.inputs, entry);
  for (const Stage& stage : routine.stages) {
    for (const SizeList& list : stage.size_lists) sources[list.result] = "sizes";
    for (const PartCall& call : stage.calls) {
      take(call.inputs, call.part);
      give(call.outputs, call.part);
    }
    if (!stage.control) continue;
    const Place control = to_string(stage.control->origin);
    take(stage.control->operands, control);
    for (const Routine& region : stage.control->regions)
      list_crossings(region, control, control, sizes, crossings);
    give(stage.control->results, control);
  }
  take(routine.outputs, exit);
}

}  // namespace

std::vector<Crossing> crossings_of(const Routine& body, const ir::Bindings& sizes) {
  std::vector<Crossing> crossings;
  list_crossings(body, "inputs", "outputs", sizes, crossings);
  return crossings;
}

}  // namespace sprat::runtime
