// What a method would do, found without running it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/crossings.h"
#include "runtime/profile.h"
#include "runtime/program.h"

namespace sprat::runtime {

struct Survey {
  /// Those of every region too, once each. A stage whose sizes are open is bound to small trial sizes, and
  /// left out if none fits.
  std::vector<StepRecord> steps;
  std::vector<Crossing> crossings;
  /// Known only if the inputs' shapes are, and nothing depends on the data.
  std::optional<int64_t> arena_bytes;
  std::optional<int64_t> flops;
};

/// `shapes` has those of any of the inputs, by name. Shapes that a run would refuse are refused alike.
Survey survey(const Program& program, const Method& method, const std::map<std::string, ir::Ints>& shapes,
              int threads);

}  // namespace sprat::runtime
