#include "backend/timeline.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sprat::backend {
namespace {

thread_local Timeline* current_timeline = nullptr;

}  // namespace

std::string_view to_string(Activity activity) {
  constexpr std::array kNames = {"step",   "upload", "download", "launch",  "prepare",
                                 "inputs", "plan",   "control",  "outputs", "profiling"};
  return kNames.at(static_cast<size_t>(activity));
}

void Timeline::start() {
  // Enough for most models, and touched now, so that the run meets no page fault for them.
  constexpr size_t kUsualSpans = 512;
  spans.resize(kUsualSpans);
  spans.clear();
  part = -1;
  covered_ = 0;
  start_ = Clock::now();
}

void Timeline::make_room() {
  const size_t needed = spans.size() + open_ + 1;
  if (needed > spans.capacity()) spans.reserve(2 * needed);
}

void Timeline::add_step(size_t step, double start, double seconds, bool on_device) {
  make_room();
  spans.push_back({Activity::step, on_device, part, step, start, seconds, seconds});
  covered_ += seconds;
}

Timeline* timeline() { return current_timeline; }

TimelineScope::TimelineScope(Timeline* timeline) : outer_(std::exchange(current_timeline, timeline)) {}

TimelineScope::~TimelineScope() { current_timeline = outer_; }

void ActivityTimer::begin(Activity activity) {
  span_ = {.activity = activity, .part = timeline_->part, .start = timeline_->now()};
  timeline_->make_room();
  ++timeline_->open_;
  covered_before_ = timeline_->covered_;
}

void ActivityTimer::end() {
  span_.seconds = timeline_->now() - span_.start;
  // A device's clock may run a little faster than the host's.
  span_.own_seconds = std::max(0.0, span_.seconds - (timeline_->covered_ - covered_before_));
  timeline_->covered_ += span_.own_seconds;
  --timeline_->open_;
  timeline_->spans.push_back(span_);
}

}  // namespace sprat::backend
