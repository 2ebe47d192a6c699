#include "runtime/profile.h"

namespace sprat::runtime {

void Profile::run(const CompiledPart& part, backend::BoundPart& bound, backend::RunArguments arguments) {
  const std::vector<backend::StepInfo> infos = bound.steps();
  std::vector<double> seconds(infos.size());
  arguments.step_seconds = seconds;
  bound.run(arguments);

  for (size_t i = 0; i < infos.size(); ++i) {
    const auto [entry, is_new] = positions_.try_emplace({&part, i, infos[i].kernel}, steps_.size());
    if (is_new) {
      steps_.push_back({std::string(part.backend), infos[i], seconds[i]});
    } else {
      steps_[entry->second].info.flops += infos[i].flops;
      steps_[entry->second].seconds += seconds[i];
    }
  }
}

}  // namespace sprat::runtime
