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
  profile->recorder_ = {};
}

void Profile::Claim::Release::operator()(Profile* profile) const {
  profile->in_use_.store(false, std::memory_order_release);
}

Profile::Stopwatch::Stopwatch(Profile* profile) : profile_(profile) {
  if (profile != nullptr) start_ = std::chrono::steady_clock::now();
}

void Profile::Stopwatch::lap(std::string_view phase) {
  if (profile_ == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  std::vector<PhaseRecord>& phases = profile_->phases_;
  auto record = std::ranges::find(phases, phase, &PhaseRecord::name);
  if (record == phases.end()) record = phases.insert(record, {std::string(phase)});
  record->seconds += std::chrono::duration<double>(now - std::exchange(start_, now)).count();
}

}  // namespace sprat::runtime
