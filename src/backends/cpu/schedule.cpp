#include "backends/cpu/schedule.h"

#include <algorithm>

#include "backend/step_flows.h"
#include "backend/timeline.h"
#include "base/signal.h"

namespace sprat::cpu {

int64_t Schedule::add(Buffer buffer) {
  if (next_.buffers == buffers_.size()) {
    buffers_.push_back(buffer);
  } else {
    buffers_[next_.buffers].lifetime.bytes = buffer.lifetime.bytes;
  }
  return static_cast<int64_t>(next_.buffers++);
}

int64_t Schedule::add_input(int64_t index) { return add({.home = Home::input, .place = index}); }

int64_t Schedule::add_constant(const std::byte* data) {
  return add({.home = Home::constant, .constant = data});
}

int64_t Schedule::add_temporary(int64_t bytes) {
  return add({.home = Home::workspace, .lifetime = {.bytes = bytes, .first = -1}});
}

bool Schedule::redirect_to_output(const View& view, int64_t index) {
  Buffer& buffer = buffers_[view.buffer];
  const bool whole = view.is_dense() && view.size() * size_of(view.dtype) == buffer.lifetime.bytes;
  if (buffer.home != Home::workspace || buffer.output || !whole) return false;
  buffer.output = index;
  return true;
}

void Schedule::restore_temporaries() {
  for (Buffer& buffer : buffers_) buffer.output.reset();
}

Schedule::Operand Schedule::operand_for(const View& view) {
  int64_t bytes = size_of(view.dtype);
  for (size_t axis = 0; axis < view.strides.size(); ++axis)
    bytes *= view.strides[axis] ? view.shape[axis] : 1;
  return {view.buffer, view.offset * size_of(view.dtype), bytes};
}

std::span<const Schedule::Operand> Schedule::operands_of(size_t call) const {
  const int64_t end = call + 1 < calls_.size() ? first_operands_[call + 1] : std::ssize(operands_);
  return {operands_.begin() + first_operands_[call], operands_.begin() + end};
}

void Schedule::add_call(backend::StepInfo info, std::span<const View> operands, Call call,
                        int64_t weight_bytes) {
  const auto step = static_cast<int64_t>(next_.calls++);
  if (step < std::ssize(calls_)) {
    deviates_ =
        deviates_ || !std::ranges::equal(operands_of(step), operands, {}, &Operand::buffer, &View::buffer);
    if (!deviates_) std::ranges::transform(operands, operands_.begin() + first_operands_[step], operand_for);
    weight_bytes_[step] = weight_bytes;
    calls_[step] = std::move(call);
    infos_[step] = std::move(info);
    return;
  }
  first_operands_.push_back(static_cast<int64_t>(operands_.size()));
  for (const View& view : operands) {
    operands_.push_back(operand_for(view));
    if (view.buffer < 0) continue;
    backend::Lifetime& lifetime = buffers_[view.buffer].lifetime;
    if (lifetime.first < 0) lifetime.first = step;
    lifetime.last = step;
  }
  calls_.push_back(std::move(call));
  infos_.push_back(std::move(info));
  weight_bytes_.push_back(weight_bytes);
}

void Schedule::finish() {
  std::vector<Buffer*> temporaries;
  std::vector<backend::Lifetime> lifetimes;
  const auto lines_needed = [](const Buffer& buffer) -> int64_t {
    const bool is_used = buffer.home == Home::workspace && !buffer.output && buffer.lifetime.first >= 0;
    return is_used ? divide_up(buffer.lifetime.bytes, kAlignment) : -1;
  };
  addresses_.resize(operands_.size());
  if (std::ranges::equal(buffers_, buffers_, {}, lines_needed, &Buffer::planned_lines)) return;
  for (Buffer& buffer : buffers_) {
    buffer.planned_lines = lines_needed(buffer);
    if (buffer.planned_lines < 0) continue;
    temporaries.push_back(&buffer);
    lifetimes.push_back(buffer.lifetime);
  }
  const backend::ArenaPlan plan = backend::plan_arena(lifetimes);
  for (size_t i = 0; i < temporaries.size(); ++i) temporaries[i]->place = plan.offsets[i];
  workspace_bytes_ = plan.bytes;
}

std::vector<backend::StepFlow> Schedule::flows() const {
  std::vector<backend::FlowTracer::Buffer> traced(buffers_.size());
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Buffer& buffer = buffers_[i];
    if (buffer.home == Home::input) traced[i].input = buffer.place;
    if (buffer.home != Home::workspace) continue;
    traced[i] = {.output = buffer.output, .is_temporary = !buffer.output, .bytes = buffer.lifetime.bytes};
  }
  backend::FlowTracer tracer(calls_.size(), traced);
  for (size_t call = 0; call < calls_.size(); ++call) {
    const auto is_written = [&](const Operand& operand) {
      if (operand.buffer < 0 || buffers_[operand.buffer].home != Home::workspace) return false;
      const Buffer& buffer = buffers_[operand.buffer];
      return std::cmp_equal(buffer.lifetime.first, call) || call < buffer.written_before;
    };
    // A call that has no other result adds to its last operand, as one does that pads a copy.
    const std::span operands = operands_of(call);
    const bool has_result = std::ranges::any_of(operands, is_written);
    for (const Operand& operand : operands) {
      if (operand.buffer < 0) continue;
      const bool writes = has_result ? is_written(operand) : &operand == &operands.back();
      writes ? tracer.write(call, operand.buffer, operand.bytes)
             : tracer.read(call, operand.buffer, operand.bytes);
    }
  }
  std::vector<backend::StepFlow> flows = std::move(tracer).finish();
  for (size_t call = 0; call < calls_.size(); ++call) flows[call].read_bytes += weight_bytes_[call];
  return flows;
}

std::byte* Schedule::locate(const Operand& operand, const backend::RunArguments& arguments) const {
  if (operand.buffer < 0) return nullptr;
  const Buffer& buffer = buffers_[operand.buffer];
  const std::byte* start = buffer.output                    ? arguments.outputs[*buffer.output]
                           : buffer.home == Home::workspace ? arguments.workspace + buffer.place
                           : buffer.home == Home::input     ? arguments.inputs[buffer.place]
                                                            : buffer.constant;
  // No call writes to an input or a constant.
  return const_cast<std::byte*>(start) + operand.byte_offset;
}

void Schedule::run(const backend::RunArguments& arguments) {
  {
    const backend::ActivityTimer timer(backend::Activity::prepare);
    for (size_t i = 0; i < operands_.size(); ++i) addresses_[i] = locate(operands_[i], arguments);
  }
  backend::StepTimer timer;
  for (size_t step = 0; step < calls_.size(); ++step) {
    check_signal();
    try {
      calls_[step](Frame(addresses_.data() + first_operands_[step], *arguments.pool));
    } catch (const Error& error) {
      throw error.within(to_string(infos_[step].origin));
    }
    timer.lap(step);
  }
}

}  // namespace sprat::cpu
