// Where the time of a load or a run goes.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "runtime/run_record.h"

namespace sprat::runtime {

struct PhaseRecord {
  std::string name;
  double seconds = 0;
};

/// The phases of a compile or load, or the record of a run.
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
    explicit Stopwatch(Profile* profile);
    /// The time since the last call, or since the start, goes to this phase.
    void lap(std::string_view phase);

   private:
    Profile* profile_;
    std::chrono::steady_clock::time_point start_;
  };

  /// While it is, its records must not be read.
  bool in_use() const { return in_use_.load(std::memory_order_acquire); }
  const std::vector<PhaseRecord>& phases() const { return phases_; }
  const RunRecord& run() const { return recorder_.record(); }
  const std::vector<StepRecord>& steps() const { return run().steps; }

  /// For the session that has it.
  RunRecorder& recorder() { return recorder_; }

 private:
  std::atomic<bool> in_use_ = false;
  std::vector<PhaseRecord> phases_;
  RunRecorder recorder_;
};

}  // namespace sprat::runtime
