#include "backend/step_flows.h"

#include <algorithm>

namespace sprat::backend {

FlowTracer::FlowTracer(size_t steps, const std::vector<Buffer>& buffers) : flows_(steps) {
  uses_.reserve(buffers.size());
  for (const Buffer& buffer : buffers) uses_.push_back({buffer});
}

void FlowTracer::read(size_t step, size_t buffer, int64_t bytes) {
  Use& use = uses_[buffer];
  const auto [touch, is_first] = use.touches.try_emplace(step);
  touch->second.read_bytes += bytes;
  if (!is_first) return;
  StepFlow& flow = flows_[step];
  if (use.buffer.input) flow.inputs.push_back(*use.buffer.input);
  flow.sources.insert(flow.sources.end(), use.writers.begin(), use.writers.end());
}

void FlowTracer::write(size_t step, size_t buffer, int64_t bytes) {
  Use& use = uses_[buffer];
  use.touches[step].written_bytes += bytes;
  if (!use.writers.empty() && use.writers.back() == step) return;
  use.writers.push_back(step);
  if (use.buffer.output) flows_[step].outputs.push_back(*use.buffer.output);
}

std::vector<StepFlow> FlowTracer::finish() && {
  std::vector<int64_t> growth(flows_.size() + 1);
  for (const auto& [buffer, writers, touches] : uses_) {
    if (touches.empty()) continue;
    if (buffer.is_temporary) {
      growth[touches.begin()->first] += buffer.bytes;
      growth[touches.rbegin()->first + 1] -= buffer.bytes;
      if (touches.size() == 1) continue;  // A step's own scratch is no part of its task.
    }
    for (const auto& [step, touch] : touches) {
      flows_[step].read_bytes += std::min(touch.read_bytes, buffer.bytes);
      flows_[step].written_bytes += std::min(touch.written_bytes, buffer.bytes);
    }
  }
  int64_t live_bytes = 0;
  for (size_t step = 0; step < flows_.size(); ++step) flows_[step].live_bytes = live_bytes += growth[step];
  return std::move(flows_);
}

}  // namespace sprat::backend
