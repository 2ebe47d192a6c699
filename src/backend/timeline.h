// When each thing in a profiled run happened. Without a timeline, nothing here reads a clock or allocates.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace sprat::backend {

enum class Activity : uint8_t {
  step,       ///< One of BoundPart::steps().
  upload,     ///< Tensors on their way to a device.
  download,   ///< And back.
  launch,     ///< Submitting work to a device and waiting for it, less its steps.
  prepare,    ///< A back end finds its buffers and commands.
  inputs,     ///< The runtime checks and takes in the inputs and the state.
  plan,       ///< It finds or makes the plan for these sizes, and places the tensors.
  control,    ///< Branches and loops, less their bodies' work.
  outputs,    ///< It copies the outputs that no part wrote in place, and the state.
  profiling,  ///< The profile's own bookkeeping.
};

std::string_view to_string(Activity activity);

/// Times are seconds from the start of the run.
struct Span {
  Activity activity = Activity::step;
  bool on_device = false;
  /// The program's part that was being called, or -1.
  int32_t part = -1;
  /// For Activity::step. One step may have several spans.
  size_t step = 0;
  double start = 0;
  double seconds = 0;
  /// Less those of the spans within it.
  double own_seconds = 0;
};

class Timeline {
 public:
  /// Empties it, and sets its clock to 0.
  void start();
  double now() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void add_step(size_t step, double start, double seconds, bool on_device);

  /// In the order in which they ended. The owner may take them out at any time.
  std::vector<Span> spans;
  /// That of the spans which start from now on.
  int32_t part = -1;

 private:
  friend class ActivityTimer;
  using Clock = std::chrono::steady_clock;

  /// For one more span, besides those that are open: they end in destructors, which may not allocate.
  void make_room();

  Clock::time_point start_;
  size_t open_ = 0;
  /// The sum of all own_seconds so far.
  double covered_ = 0;
};

/// That of this thread's run; null unless it is profiled.
Timeline* timeline();

/// Makes `timeline`, which may be null, this thread's.
class TimelineScope {
 public:
  explicit TimelineScope(Timeline* timeline);
  TimelineScope(const TimelineScope&) = delete;
  TimelineScope& operator=(const TimelineScope&) = delete;
  ~TimelineScope();

 private:
  Timeline* outer_;
};

/// Makes a span of its own lifetime.
class ActivityTimer {
 public:
  explicit ActivityTimer(Activity activity) {
    if (timeline_) begin(activity);
  }
  ActivityTimer(const ActivityTimer&) = delete;
  ActivityTimer& operator=(const ActivityTimer&) = delete;
  ~ActivityTimer() {
    if (timeline_) end();
  }

 private:
  void begin(Activity activity);
  void end();

  Timeline* timeline_ = timeline();
  Span span_;
  double covered_before_ = 0;
};

/// Times steps that follow each other on the host, with one reading of the clock for each.
class StepTimer {
 public:
  StepTimer() : start_(timeline_ ? timeline_->now() : 0) {}

  /// The time since the last call, or since the start, was this step's.
  void lap(size_t step) {
    if (timeline_ == nullptr) return;
    const double now = timeline_->now();
    timeline_->add_step(step, start_, now - start_, false);
    start_ = now;
  }

 private:
  Timeline* timeline_ = timeline();
  double start_;
};

}  // namespace sprat::backend
