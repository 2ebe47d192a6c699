#include "backends/cpu/schedule.h"

#include <algorithm>
#include <chrono>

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

void Schedule::add_call(backend::StepInfo info, std::span<const View> operands, Call call) {
  const auto step = static_cast<int64_t>(next_.calls++);
  if (step < std::ssize(calls_)) {
    const int64_t end = step + 1 < std::ssize(calls_) ? first_operands_[step + 1] : std::ssize(operands_);
    const std::span earlier(operands_.begin() + first_operands_[step], operands_.begin() + end);
    deviates_ = deviates_ || !std::ranges::equal(earlier, operands, {}, &Operand::buffer, &View::buffer);
    for (size_t i = 0; !deviates_ && i < earlier.size(); ++i)
      earlier[i].byte_offset = operands[i].offset * size_of(operands[i].dtype);
    calls_[step] = std::move(call);
    infos_[step] = std::move(info);
    return;
  }
  first_operands_.push_back(static_cast<int64_t>(operands_.size()));
  for (const View& view : operands) {
    operands_.push_back({view.buffer, view.offset * size_of(view.dtype)});
    if (view.buffer < 0) continue;
    backend::Lifetime& lifetime = buffers_[view.buffer].lifetime;
    if (lifetime.first < 0) lifetime.first = step;
    lifetime.last = step;
  }
  calls_.push_back(std::move(call));
  infos_.push_back(std::move(info));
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
  using Clock = std::chrono::steady_clock;
  for (size_t i = 0; i < operands_.size(); ++i) addresses_[i] = locate(operands_[i], arguments);
  const bool timed = !arguments.step_seconds.empty();
  for (size_t step = 0; step < calls_.size(); ++step) {
    check_signal();
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    try {
      calls_[step](Frame(addresses_.data() + first_operands_[step], *arguments.pool));
    } catch (const Error& error) {
      throw error.within(to_string(infos_[step].origin));
    }
    if (timed) arguments.step_seconds[step] = std::chrono::duration<double>(Clock::now() - start).count();
  }
}

}  // namespace sprat::cpu
