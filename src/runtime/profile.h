// Where a run's time goes.
#pragma once

#include <map>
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

/// The steps of the parts, in the order in which they first ran. One that runs again, as in a loop, adds
/// its time and flops to its record.
class Profile {
 public:
  const std::vector<StepRecord>& steps() const { return steps_; }

  /// Runs a bound part with its steps timed.
  void run(const CompiledPart& part, backend::BoundPart& bound, backend::RunArguments arguments);

 private:
  std::vector<StepRecord> steps_;
  /// By part, position in it, and kernel: other sizes may choose another.
  std::map<std::tuple<const CompiledPart*, size_t, std::string>, size_t> positions_;
};

}  // namespace sprat::runtime
