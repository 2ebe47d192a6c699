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

Held Held::on_device(std::shared_ptr<backend::DeviceMemory> memory, DType dtype,
                     std::span<const int64_t> shape) {
  Held held({}, shape);
  held.resident_ = std::make_shared<Resident>(Resident{std::move(memory), held.bytes(dtype)});
  return held;
}

Held Held::in_state(State::Cell& cell, std::span<const int64_t> shape) {
  Held held({}, shape);
  held.cell_ = &cell;
  return held;
}

backend::DeviceMemory* Held::memory_in(const backend::MemorySpace* space) const {
  return resident_ && &resident_->memory->space() == space ? resident_->memory.get() : nullptr;
}

std::byte* Held::Resident::on_host() {
  if (mirror.size() == bytes) return mirror.data();
  const backend::ActivityTimer timer(backend::Activity::download);
  Memory copy(bytes);
  memory->download(copy.data(), bytes);
  return (mirror = std::move(copy)).data();
}

int64_t Held::bytes(DType dtype) const { return checked_multiply(product(shape()), size_of(dtype)); }

void Machine::check_device_memory(backend::DeviceMemory& memory, int64_t bytes, std::string_view role,
                                  std::string_view name) const {
  try {
    if (std::ranges::count(program.spaces(), &memory.space()) == 0) {
      fail(ErrorCode::invalid_handle, "it is foreign, from a device that the model does not run on; ",
           "download it, or load the model with the same options for that back end, and keep small parts");
    }
    if (memory.bytes() < bytes) {
      fail(ErrorCode::invalid_argument, "its device memory holds ", memory.bytes(), " bytes, but it needs ",
           bytes);
    }
    memory.settle();
  } catch (const Error& error) {
    throw error.within(cat(role, ' ', in_quotes(name)));
  }
}

std::shared_ptr<backend::DeviceMemory> Machine::output_on_device(size_t output, DType dtype,
                                                                 std::span<const int64_t> shape,
                                                                 const backend::MemorySpace* space) const {
  const std::string& name = signature.outputs()[output].name;
  if (program.spaces().empty()) {
    fail(ErrorCode::invalid_argument, "output ", in_quotes(name),
         " cannot stay on a device, since no part of the ",
         "model runs on one; load it with the back end \"vulkan\"");
  }
  const int64_t bytes = checked_multiply(product(shape), size_of(dtype));
  auto memory =
      outputs->provide_on_device(output, dtype, shape, bytes, space ? *space : *program.spaces()[0]);
  check_device_memory(*memory, bytes, "output", name);
  if (space && &memory->space() != space) {
    fail(ErrorCode::invalid_handle, "output ", in_quotes(name),
         ": its memory is foreign to the device that computes it");
  }
  return memory;
}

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
    device_inputs_.resize(part_inputs_.size());
    device_outputs_.resize(part_outputs_.size());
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
  {
    const backend::ActivityTimer timer(caller ? backend::Activity::control : backend::Activity::inputs);
    bind_sizes(routine_.input_sizes);
    check_sizes(routine_.inputs, caller);
  }
  for (size_t i = 0; i < stages_.size(); ++i) {
    if (i > 0) check_signal();
    const Stage& stage = routine_.stages[i];
    run_parts(stage, stages_[i].plans);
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
    const std::string inputs = machine_.describe_inputs();
    if (control) fail(ErrorCode::invalid_input, control->origin, ": a value has ", shapes, "; ", inputs);
    if (i >= machine_.inputs.size()) {
      fail(ErrorCode::invalid_input, "state ",
           in_quotes(machine_.method.state_inputs[i - machine_.inputs.size()].name),
           " does not match the other sizes, so give inputs that fit it, or reset it; ", inputs);
    }
    fail(ErrorCode::invalid_input, "input ", in_quotes(machine_.signature.inputs()[i].name), ": it has ",
         shapes, " to match the other sizes; ", inputs);
  }
}

StagePlan& Frame::plan_for(const Stage& stage, PlanCache& plans) {
  if (StagePlan* plan = plans.find(machine_.sizes)) return *plan;
  try {
    return plans.keep(plan_stage(machine_.program, routine_, stage, machine_.sizes, machine_.pool.threads(),
                                 plans.make_room()));
  } catch (const Error& error) {
    fail(error.code(), error.what(), "; ", machine_.describe_inputs());
  }
}

void Frame::place_in_block_or_on_device(const StagePlan::Result& result) {
  const Slot& slot = routine_.slots[result.slot];
  const DType dtype = slot.type.dtype;
  Held& held = slots_[result.slot];
  if (extend_state(result)) return;
  if (slot.home == Home::caller && slot.output >= machine_.signature.outputs().size()) {
    Pages& spare = machine_.cell_of_output(slot.output).spare;
    spare.reserve(result.bytes);
    held = {Buffer(spare.data()), result.shape};
    return;
  }
  const bool wanted_on_device = slot.home == Home::caller && machine_.outputs->wants_on_device(slot.output);
  if (slot.stays_on_device) {
    held = Held::on_device(slot.space->allocate(result.bytes), dtype, result.shape);
  } else if (wanted_on_device && slot.space) {
    held = Held::on_device(machine_.output_on_device(slot.output, dtype, result.shape, slot.space), dtype,
                           result.shape);
  } else if (wanted_on_device || slot.home == Home::block) {
    held = {machine_.arena.take(result.bytes), result.shape};
  }
}

// Gives the stage's scratch block.
Buffer Frame::place_results(const Stage& stage, const StagePlan& plan) {
  for (const StagePlan::Result& result : plan.results) place_in_block_or_on_device(result);
  // Taken last, so that the arena stays where it is while plain pointers into it are in use.
  Buffer scratch = machine_.arena.take(plan.scratch_bytes);
  for (const StagePlan::Result& result : plan.results) {
    const Slot& slot = routine_.slots[result.slot];
    if (slots_[result.slot].cell() != nullptr) continue;
    if (slot.home == Home::scratch && !slot.stays_on_device) {
      slots_[result.slot] = {Buffer(scratch.data() + result.offset), result.shape};
    } else if (slot.home == Home::caller && slot.output < machine_.signature.outputs().size() &&
               !machine_.outputs->wants_on_device(slot.output)) {
      std::byte* provided =
          machine_.outputs->provide(slot.output, slot.type.dtype, result.shape, result.bytes);
      slots_[result.slot] = {Buffer(provided), result.shape};
    }
  }

  for (size_t i = 0; i < plan.size_lists.size(); ++i) {
    auto* elements = reinterpret_cast<int64_t*>(slots_[stage.size_lists[i].result].data());
    std::copy(plan.size_lists[i].begin(), plan.size_lists[i].end(), elements);
  }
  return scratch;
}

void Frame::run_parts(const Stage& stage, PlanCache& plans) {
  std::optional<backend::ActivityTimer> timer(std::in_place, backend::Activity::plan);
  StagePlan& plan = plan_for(stage, plans);
  if (plan.results.empty()) return;
  const Buffer scratch = place_results(stage, plan);
  RunRecorder* recorder = machine_.recorder;
  if (recorder) list_parts(machine_.program, routine_, stage, plan);
  timer.reset();

  for (size_t i = 0; i < plan.calls.size(); ++i) {
    check_signal();
    if (recorder) record_call(*recorder, stage.calls[i], plan.calls[i], plan.scratch_bytes);
    call_part(stage.calls[i], *plan.calls[i].part, scratch.data() + plan.calls[i].workspace_offset);
    if (recorder) recorder->end_call();
  }
}

void Frame::record_call(RunRecorder& recorder, const PartCall& call, const StagePlan::Call& planned,
                        int64_t scratch_bytes) {
  const backend::ActivityTimer timer(backend::Activity::profiling);
  const int64_t scratch_block = round_up(std::max<int64_t>(scratch_bytes, 1), kAlignment);
  recorder.begin_call(planned.listing, machine_.arena.bytes_in_use() - scratch_block);
  for (const SlotId id : call.inputs) recorder.add_input(slots_[id].provenance);
  for (uint32_t i = 0; i < call.outputs.size(); ++i)
    slots_[call.outputs[i]].provenance = {static_cast<int32_t>(call.part), i};
}

void Frame::call_part(const PartCall& call, backend::BoundPart& bound, std::byte* workspace) {
  const CompiledPart& part = machine_.program.parts()[call.part];
  const backend::MemorySpace* space = part.part->space();
  const auto locate = [&](std::span<const SlotId> ids, auto& on_host, auto& on_device) {
    for (size_t i = 0; i < ids.size(); ++i) {
      on_device[i] = slots_[ids[i]].memory_in(space);
      on_host[i] = on_device[i] ? nullptr : slots_[ids[i]].data();
    }
  };
  {
    const backend::ActivityTimer timer(backend::Activity::plan);
    locate(call.inputs, part_inputs_, device_inputs_);
    locate(call.outputs, part_outputs_, device_outputs_);
  }
  const backend::RunArguments arguments = {.inputs = {part_inputs_.data(), call.inputs.size()},
                                           .outputs = {part_outputs_.data(), call.outputs.size()},
                                           .workspace = workspace,
                                           .pool = &machine_.pool,
                                           .device_inputs = {device_inputs_.data(), call.inputs.size()},
                                           .device_outputs = {device_outputs_.data(), call.outputs.size()}};
  bound.run(arguments);
}

}  // namespace sprat::runtime
