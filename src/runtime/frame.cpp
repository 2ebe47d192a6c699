#include "runtime/frame.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/signal.h"

namespace sprat::runtime {

Held::Held(Buffer elements, std::span<const int64_t> shape)
    : buffer_(std::move(elements)), rank_(shape.size()) {
  ensure(rank_ <= sizes_.size(), "a tensor's rank is above the limit");
  std::copy(shape.begin(), shape.end(), sizes_.begin());
}

Held Held::borrowing(const std::byte* elements, std::span<const int64_t> shape) {
  return {Buffer(const_cast<std::byte*>(elements)), shape};
}

int64_t Held::bytes(DType dtype) const { return checked_multiply(product(shape()), size_of(dtype)); }

Frame::Frame(Machine& machine, const Routine& routine)
    : machine_(machine), routine_(routine), slots_(routine.slots.size()) {
  for (const auto& [id, tensor] : routine.constants) {
    slots_[id] = Held::borrowing(tensor.bytes().data(), tensor.shape());
  }
  stages_.reserve(routine.stages.size());
  for (const Stage& stage : routine.stages) {
    for (const PartCall& call : stage.calls) {
      part_inputs_.resize(std::max(part_inputs_.size(), call.inputs.size()));
      part_outputs_.resize(std::max(part_outputs_.size(), call.outputs.size()));
    }
    stages_.push_back({.plans = PlanCache(stage)});
    if (!stage.control) continue;
    StageState& state = stages_.back();
    for (const Routine& region : stage.control->regions) state.regions.emplace_back(machine, region);
    if (stage.control->op != ir::Op::loop) continue;
    state.carried.resize(stage.control->carried);
    state.piles.resize(stage.control->results.size() - stage.control->carried);
  }
}

void Frame::run(const Control* caller) {
  check_signal();
  bind_sizes(routine_.input_sizes);
  check_sizes(routine_.inputs, caller);
  for (size_t i = 0; i < stages_.size(); ++i) {
    if (i > 0) check_signal();
    const Stage& stage = routine_.stages[i];
    run_parts(stage, plan_for(stage, stages_[i].plans));
    if (stage.control) run_control(*stage.control, stages_[i]);
    for (const SlotId id : stage.expiring) slots_[id].release();
  }
}

void Frame::release_outputs() {
  for (const SlotId id : routine_.outputs) {
    if (!routine_.slots[id].is_constant) slots_[id].release();
  }
}

void Frame::abandon() {
  for (SlotId id = 0; id < slots_.size(); ++id) {
    if (!routine_.slots[id].is_constant) slots_[id].release();
  }
  for (StageState& state : stages_) {
    for (Frame& region : state.regions) region.abandon();
    for (Held& value : state.carried) value.release();
    for (Pile& pile : state.piles) pile = {};
  }
}

void Frame::forget_plans() {
  for (StageState& state : stages_) {
    state.plans.clear();
    for (Frame& region : state.regions) region.forget_plans();
  }
}

void Frame::bind_sizes(std::span<const SizeSource> sources) {
  for (const SizeSource& source : sources) {
    machine_.sizes.set(source.symbol, slots_[source.slot].shape()[source.axis]);
  }
}

// Parts trust the sizes that they were bound to, so every tensor that comes from elsewhere is checked.
void Frame::check_sizes(std::span<const SlotId> ids, const Control* control) const {
  for (size_t i = 0; i < ids.size(); ++i) {
    const ir::Shape& declared = routine_.slots[ids[i]].type.shape;
    const std::span<const int64_t> actual = slots_[ids[i]].shape();
    const auto equal = [&](const ir::Dim& dim, int64_t size) { return dim.evaluate(machine_.sizes) == size; };
    if (std::equal(declared.begin(), declared.end(), actual.begin(), actual.end(), equal)) continue;

    const std::string shapes = cat("the shape [", join(actual), "] where [",
                                   join(ir::evaluate(declared, machine_.sizes)), "] is needed");
    const std::string inputs = machine_.signature.describe(machine_.inputs);
    if (control) fail(ErrorCode::invalid_input, control->origin, ": a value has ", shapes, "; ", inputs);
    fail(ErrorCode::invalid_input, "input ", in_quotes(machine_.signature.inputs()[i].name), ": it has ",
         shapes, " to match the other sizes; ", inputs);
  }
}

StagePlan& Frame::plan_for(const Stage& stage, PlanCache& plans) {
  if (StagePlan* plan = plans.find(machine_.sizes)) return *plan;
  try {
    return plans.keep(plan_stage(machine_.program, routine_, stage, machine_.sizes, machine_.pool.threads()));
  } catch (const Error& error) {
    fail(error.code(), error.what(), "; ", machine_.signature.describe(machine_.inputs));
  }
}

void Frame::run_parts(const Stage& stage, StagePlan& plan) {
  if (plan.results.empty()) return;
  for (const StagePlan::Result& result : plan.results) {
    if (routine_.slots[result.slot].home != Home::block) continue;
    slots_[result.slot] = {machine_.arena.take(result.bytes), result.shape};
  }
  // Taken last, so that the arena stays where it is while plain pointers into it are in use.
  const Buffer scratch = machine_.arena.take(plan.scratch_bytes);
  for (const StagePlan::Result& result : plan.results) {
    const Slot& slot = routine_.slots[result.slot];
    if (slot.home == Home::scratch) {
      slots_[result.slot] = {Buffer(scratch.data() + result.offset), result.shape};
    } else if (slot.home == Home::caller) {
      std::byte* provided =
          machine_.outputs->provide(slot.output, slot.type.dtype, result.shape, result.bytes);
      slots_[result.slot] = {Buffer(provided), result.shape};
    }
  }

  for (size_t i = 0; i < plan.size_lists.size(); ++i) {
    auto* elements = reinterpret_cast<int64_t*>(slots_[stage.size_lists[i].result].data());
    std::copy(plan.size_lists[i].begin(), plan.size_lists[i].end(), elements);
  }
  for (size_t i = 0; i < plan.calls.size(); ++i) {
    check_signal();
    const PartCall& call = stage.calls[i];
    for (size_t j = 0; j < call.inputs.size(); ++j) part_inputs_[j] = slots_[call.inputs[j]].data();
    for (size_t j = 0; j < call.outputs.size(); ++j) part_outputs_[j] = slots_[call.outputs[j]].data();
    const backend::RunArguments arguments = {.inputs = {part_inputs_.data(), call.inputs.size()},
                                             .outputs = {part_outputs_.data(), call.outputs.size()},
                                             .workspace = scratch.data() + plan.calls[i].workspace_offset,
                                             .pool = &machine_.pool};
    if (machine_.profile) {
      machine_.profile->run(machine_.program.parts()[call.part], *plan.calls[i].part, arguments);
    } else {
      plan.calls[i].part->run(arguments);
    }
  }
}

}  // namespace sprat::runtime
