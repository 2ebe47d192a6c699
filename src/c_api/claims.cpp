#include "c_api/claims.h"

#include <algorithm>
#include <mutex>

#include "c_api/arguments.h"
#include "c_api/handles.h"
#include "c_api/status.h"

struct sprat_signal {
  static constexpr std::string_view kKind = "signal";
  sprat::Signal signal;
};

struct sprat_profile {
  static constexpr std::string_view kKind = "profile";
  // Keeps a call from claiming the records while they are copied.
  std::mutex mutex;
  sprat::runtime::Profile records;
};

namespace sprat::c_api {
namespace {

// Thirty years, which still fit the clock's 64 bits of nanoseconds.
constexpr double kLongestTimeout = 1e9;

runtime::Profile::Claim claim_records(sprat_profile* profile) {
  if (profile == nullptr) return runtime::Profile::Claim(nullptr);
  const std::lock_guard lock(profile->mutex);
  return runtime::Profile::Claim(&profile->records);
}

auto copy_records(sprat_profile& profile) {
  const std::lock_guard lock(profile.mutex);
  if (profile.records.in_use()) {
    fail(ErrorCode::profile_unavailable, "the profile is in use by a call; read it when that is done");
  }
  return std::pair(profile.records.phases(), profile.records.steps());
}

void visit_step(const runtime::StepRecord& step, sprat_profile_visitor visit, void* user) {
  const std::vector<ir::SourceNode> sources = step.info.origin.sources();
  std::vector<const char*> nodes;
  std::vector<const char*> op_types;
  for (const ir::SourceNode& source : sources) {
    nodes.push_back(source.name.c_str());
    op_types.push_back(source.op_type.c_str());
  }
  const sprat_profile_event event = {.struct_size = sizeof event,
                                     .name = step.info.kernel.c_str(),
                                     .backend = step.backend.c_str(),
                                     .seconds = step.seconds,
                                     .flops = step.info.flops,
                                     .nodes = nodes.data(),
                                     .op_types = op_types.data(),
                                     .node_count = sources.size()};
  visit(user, &event);
}

}  // namespace

Claims::Claims(sprat_signal* signal, sprat_profile* profile)
    : signal_(object_or_null(signal)),
      profile_(object_or_null(profile)),
      signal_claim_(signal_ ? &signal_->signal : nullptr),
      profile_claim_(claim_records(profile_.get())) {}

}  // namespace sprat::c_api

using namespace sprat::c_api;

sprat_status sprat_signal_create(sprat_signal** signal) {
  return create(signal, [] { return std::make_shared<sprat_signal>(); });
}

sprat_status sprat_signal_abort(sprat_signal* signal) {
  return guarded([&] { object_of(signal)->signal.abort(); });
}

sprat_status sprat_signal_reset(sprat_signal* signal) {
  return guarded([&] { object_of(signal)->signal.reset(); });
}

sprat_status sprat_signal_set_timeout(sprat_signal* signal, double seconds) {
  return guarded([&] {
    const auto object = object_of(signal);
    if (!(seconds >= 0)) {
      fail(sprat::ErrorCode::invalid_argument, "the timeout is ", seconds, "; give seconds, or 0 for none");
    }
    const std::chrono::duration<double> timeout(std::min(seconds, kLongestTimeout));
    object->signal.set_timeout(std::chrono::ceil<sprat::Signal::Clock::duration>(timeout));
  });
}

sprat_status sprat_profile_create(sprat_profile** profile) {
  return create(profile, [] { return std::make_shared<sprat_profile>(); });
}

sprat_status sprat_profile_visit(sprat_profile* profile, sprat_profile_visitor visit, void* user) {
  return guarded([&] {
    const auto [phases, steps] = copy_records(*object_of(profile));
    required(visit, "visit");
    for (const sprat::runtime::PhaseRecord& phase : phases) {
      const sprat_profile_event event = {
          .struct_size = sizeof event, .name = phase.name.c_str(), .seconds = phase.seconds};
      visit(user, &event);
    }
    for (const sprat::runtime::StepRecord& step : steps) visit_step(step, visit, user);
  });
}
