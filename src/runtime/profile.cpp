#include "runtime/profile.h"

#include <algorithm>

namespace sprat::runtime {

Profile::Claim::Claim(Profile* profile) {
  if (profile == nullptr) return;
  if (profile->in_use_.exchange(true, std::memory_order_acquire)) {
    fail(ErrorCode::profile_unavailable,
         "the profile is in use by another call; wait for that, or make a second profile");
  }
  profile_.reset(profile);
  profile->phases_.clear();
  profile->steps_.clear();
  profile->positions_.clear();
}

void Profile::Claim::Release::operator()(Profile* profile) const {
  profile->in_use_.store(false, std::memory_order_release);
}

void Profile::Stopwatch::lap(std::string_view phase) {
  if (profile_ == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  std::vector<PhaseRecord>& phases = profile_->phases_;
  auto record = std::ranges::find(phases, phase, &PhaseRecord::name);
  if (record == phases.end()) record = phases.insert(record, {std::string(phase)});
  record->seconds += std::chrono::duration<double>(now - std::exchange(start_, now)).count();
}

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
