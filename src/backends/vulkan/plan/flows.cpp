#include "backends/vulkan/plan/flows.h"

#include "backend/step_flows.h"

namespace sprat::vulkan {

std::vector<backend::StepFlow> flows_of(const Plan& plan) {
  std::vector<backend::FlowTracer::Buffer> buffers(plan.places.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const auto [kind, index, bytes] = plan.places[i];
    if (kind == Place::Kind::weights) continue;  // A block of many, whose size the plan does not know.
    buffers[i] = {.is_temporary = kind == Place::Kind::temporary, .bytes = bytes};
    if (kind == Place::Kind::input) buffers[i].input = index;
    if (kind == Place::Kind::output) buffers[i].output = index;
  }
  backend::FlowTracer tracer(plan.steps.size(), buffers);
  for (const Command& command : plan.commands) {
    for (size_t slot = 1; slot < plan.slots; ++slot) {
      const Command::Binding& operand = command.bindings[slot];
      if (operand.place >= 0) tracer.read(command.step, operand.place, operand.bytes);
    }
    const Command::Binding& result = command.bindings[0];
    if (result.place >= 0) tracer.write(command.step, result.place, result.bytes);
  }
  return std::move(tracer).finish();
}

}  // namespace sprat::vulkan
