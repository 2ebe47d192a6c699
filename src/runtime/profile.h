// Where the time of a load or a run goes.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/program.h"

namespace sprat::runtime {

struct StepRecord {
  std::string backend;
  backend::StepInfo info;
  double seconds = 0;
};

struct PhaseRecord {
  std::string name;
  double seconds = 0;
};

/// The phases of a compile or load; or the steps of the parts, in the order in which they first ran. One that
/// runs again, as in a loop, adds its time and flops to its record.
class Profile {
 public:
  /// Holds a profile for one whole call, which may move to another thread, and empties it first.
  class Claim {
   public:
    /// Null is allowed. Throws profile_unavailable if another call is using it.
    explicit Claim(Profile* profile);
    Profile* profile() const { return profile_.get(); }

   private:
    struct Release {
      void operator()(Profile* profile) const;
    };
    std::unique_ptr<Profile, Release> profile_;
  };

  /// Times the phases of one call, one after another.
  class Stopwatch {
   public:
    /// Null is allowed.
    explicit Stopwatch(Profile* profile) : profile_(profile) {}
    /// The time since the last call, or since the start, goes to this phase.
    void lap(std::string_view phase);

   private:
    Profile* profile_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  };

  /// While it is, its records must not be read.
  bool in_use() const { return in_use_.load(std::memory_order_acquire); }
  const std::vector<PhaseRecord>& phases() const { return phases_; }
  const std::vector<StepRecord>& steps() const { return steps_; }

  /// Runs a bound part with its steps timed.
  void run(const CompiledPart& part, backend::BoundPart& bound, backend::RunArguments arguments);

 private:
  std::atomic<bool> in_use_ = false;
  std::vector<PhaseRecord> phases_;
  std::vector<StepRecord> steps_;
  /// By part, position in it, and kernel: other sizes may choose another.
  std::map<std::tuple<const CompiledPart*, size_t, std::string>, size_t> positions_;
};

}  // namespace sprat::runtime
