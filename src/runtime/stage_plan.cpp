#include "runtime/stage_plan.h"

#include <algorithm>

#include "backend/arena_plan.h"
#include "base/arithmetic.h"

namespace sprat::runtime {
namespace {

StagePlan::Result size_result(const Routine& routine, SlotId id, const ir::Bindings& sizes) {
  const Slot& slot = routine.slots[id];
  try {
    StagePlan::Result result = {.slot = id, .shape = ir::evaluate(slot.type.shape, sizes)};
    if (std::any_of(result.shape.begin(), result.shape.end(), [](int64_t size) { return size < 0; })) {
      fail(ErrorCode::invalid_input, "its result would have the shape [", join(result.shape), "]");
    }
    result.bytes = checked_multiply(product(result.shape), size_of(slot.type.dtype));
    Memory::check_size(result.bytes);
    return result;
  } catch (const Error& error) {
    throw error.within(to_string(slot.origin));
  }
}

}  // namespace

StagePlan plan_stage(const Program& program, const Routine& routine, const Stage& stage,
                     const ir::Bindings& sizes, int threads, StagePlan spare) {
  for (const ir::Requirement& requirement : stage.requirements) requirement.check(sizes);
  for (const PartCall& call : stage.calls) {
    for (const ir::Requirement& condition : call.conditions) condition.check(sizes);
  }

  StagePlan plan;
  std::vector<backend::Lifetime> lifetimes;
  int64_t bytes_elsewhere = 0;
  const auto add_result = [&](SlotId id, int64_t time) {
    const int64_t bytes = plan.results.emplace_back(size_result(routine, id, sizes)).bytes;
    if (routine.slots[id].stays_on_device) {
      lifetimes.emplace_back();
    } else if (routine.slots[id].home == Home::scratch) {
      lifetimes.push_back({bytes, time, static_cast<int64_t>(routine.slots[id].last_part)});
    } else {
      lifetimes.emplace_back();
      bytes_elsewhere = checked_add(bytes_elsewhere, bytes);
    }
  };
  for (const SizeList& list : stage.size_lists) {
    plan.size_lists.push_back(ir::evaluate(list.values, sizes));
    add_result(list.result, 0);
  }
  const auto calls = static_cast<int64_t>(stage.calls.size());
  for (int64_t time = 0; time < calls; ++time) {
    for (const SlotId id : stage.calls[time].outputs) add_result(id, time);
  }
  for (int64_t time = 0; time < calls; ++time) {
    std::unique_ptr<backend::BoundPart> part =
        spare.calls.empty() ? nullptr : std::move(spare.calls[time].part);
    if (part == nullptr || !part->rebind(sizes)) {
      part.reset();
      part = program.parts()[stage.calls[time].part].part->bind(sizes, threads);
    }
    plan.calls.push_back({std::move(part)});
    lifetimes.push_back({plan.calls.back().part->workspace_bytes(), time, time});
  }

  const backend::ArenaPlan scratch = backend::plan_arena(lifetimes);
  Memory::check_size(checked_add(scratch.bytes, bytes_elsewhere));
  plan.scratch_bytes = scratch.bytes;
  auto offset = scratch.offsets.begin();
  for (StagePlan::Result& result : plan.results) result.offset = *offset++;
  for (StagePlan::Call& call : plan.calls) call.workspace_offset = *offset++;
  return plan;
}

void list_parts(const Program& program, const Routine& routine, const Stage& stage, StagePlan& plan) {
  if (plan.calls.empty() || plan.calls.back().listing) return;
  const backend::ActivityTimer timer(backend::Activity::profiling);
  std::vector<int64_t> expiring_bytes(plan.calls.size());
  int64_t crossing_bytes = 0;
  auto result = plan.results.begin();
  const auto add_results = [&](size_t count) {
    for (; count > 0; --count, ++result) {
      const Slot& slot = routine.slots[result->slot];
      if (slot.home != Home::scratch || slot.stays_on_device) continue;
      crossing_bytes += result->bytes;
      expiring_bytes.at(slot.last_part) += result->bytes;
    }
  };
  add_results(stage.size_lists.size());
  for (size_t i = 0; i < plan.calls.size(); ++i) {
    const PartCall& call = stage.calls[i];
    add_results(call.outputs.size());
    const BackendContext& home = program.spec().contexts[program.spec().homes[call.part]];
    auto listing =
        std::make_shared<PartListing>(*plan.calls[i].part, call.inputs.size(), call.outputs.size());
    listing->part = call.part;
    listing->backend = home.backend;
    listing->configuration = home.configuration;
    listing->crossing_bytes = crossing_bytes;
    plan.calls[i].listing = std::move(listing);
    crossing_bytes -= expiring_bytes[i];
  }
}

StagePlan* PlanCache::find(const ir::Bindings& sizes) {
  for (size_t i = 0; i < key_.size(); ++i) {
    const std::optional<int64_t> value = sizes.find(stage_->symbols[i]);
    if (!value) internal_error("a stage began before its sizes were known");
    key_[i] = *value;
  }
  for (Entry& entry : entries_) {
    if (entry.key != key_) continue;
    entry.last_use = ++uses_;
    return &entry.plan;
  }
  return nullptr;
}

StagePlan PlanCache::make_room() {
  if (entries_.size() < kCapacity) return {};
  const auto stalest = std::ranges::min_element(entries_, {}, &Entry::last_use);
  StagePlan plan = std::move(stalest->plan);
  entries_.erase(stalest);
  return plan;
}

StagePlan& PlanCache::keep(StagePlan plan) {
  return entries_.emplace_back(Entry{key_, std::move(plan), ++uses_}).plan;
}

}  // namespace sprat::runtime
