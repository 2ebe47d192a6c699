#include "runtime/routine.h"

namespace sprat::runtime {
namespace {

void plan_routine(Routine& routine, bool is_region) {
  constexpr size_t kNone = SIZE_MAX;
  std::vector<size_t> computed_in(routine.slots.size(), kNone);
  std::vector<size_t> last_stage(routine.slots.size(), 0);

  for (size_t number = 0; number < routine.stages.size(); ++number) {
    Stage& stage = routine.stages[number];
    stage.expiring.clear();
    for (const SizeList& list : stage.size_lists) computed_in[list.result] = last_stage[list.result] = number;
    for (size_t part = 0; part < stage.calls.size(); ++part) {
      for (const SlotId id : stage.calls[part].inputs) {
        if (computed_in[id] != number) routine.slots[id].home = Home::block;
        routine.slots[id].last_part = part;
        last_stage[id] = number;
      }
      for (const SlotId id : stage.calls[part].outputs) {
        routine.slots[id].last_part = part;
        computed_in[id] = last_stage[id] = number;
      }
    }
    if (!stage.control) continue;
    for (const SlotId id : stage.control->operands) {
      routine.slots[id].home = Home::block;
      last_stage[id] = number;
    }
    for (const SlotId id : stage.control->results) last_stage[id] = number;
    for (Routine& region : stage.control->regions) plan_routine(region, true);
  }

  for (size_t output = 0; output < routine.outputs.size(); ++output) {
    const SlotId id = routine.outputs[output];
    routine.slots[id].home = is_region || computed_in[id] == kNone ? Home::block : Home::caller;
    routine.slots[id].output = output;
    last_stage[id] = kNone;
  }
  for (const Constant& constant : routine.constants) {
    routine.slots[constant.slot].is_constant = true;
    last_stage[constant.slot] = kNone;
  }
  for (SlotId id = 0; id < routine.slots.size(); ++id) {
    if (last_stage[id] != kNone) routine.stages.at(last_stage[id]).expiring.push_back(id);
  }
}

// `passed_on` are the outputs that may go on to another part: a branch's results, and what a loop carries.
void keep_on_devices(Routine& routine, std::span<const SlotId> passed_on,
                     std::span<const backend::MemorySpace* const> spaces) {
  for (Slot& slot : routine.slots) {
    slot.space = nullptr;
    slot.stays_on_device = false;
  }
  const auto keep = [&](SlotId id) {
    Slot& slot = routine.slots[id];
    slot.stays_on_device = slot.space != nullptr && slot.home != Home::caller;
  };
  for (Stage& stage : routine.stages) {
    for (const PartCall& call : stage.calls) {
      for (const SlotId id : call.inputs) {
        if (routine.slots[id].space == spaces[call.part]) keep(id);
      }
      for (const SlotId id : call.outputs) routine.slots[id].space = spaces[call.part];
    }
    if (!stage.control || stage.control->op == ir::Op::read_dims) continue;
    Control& control = *stage.control;
    const bool is_loop = control.op == ir::Op::loop;
    for (size_t i = is_loop ? 2 : 1; i < control.operands.size(); ++i) keep(control.operands[i]);
    for (Routine& region : control.regions) {
      std::span<const SlotId> outputs = region.outputs;
      if (is_loop && outputs.size() > control.carried) outputs = outputs.subspan(1, control.carried);
      keep_on_devices(region, outputs, spaces);
    }
  }
  for (const SlotId id : passed_on) keep(id);
}

}  // namespace

void plan_lifetimes(Routine& body) { plan_routine(body, false); }

void plan_residence(Routine& body, std::span<const backend::MemorySpace* const> spaces) {
  keep_on_devices(body, {}, spaces);
}

}  // namespace sprat::runtime
