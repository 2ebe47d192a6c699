#pragma once

#include <cstdint>
#include <vector>

#include "passes/axis_map.h"

namespace sprat::passes {

/// Transposes of two axes only rotate their order, while those of three can reach any.
inline constexpr int64_t kLeastStepRank = 3;

/// Transposes of at most `limit` axes that together do what `map` does; none if it moves no data. The map
/// has at most kMaxRank factors, and the limit is at least kLeastStepRank. Where one or two steps are enough,
/// it takes no more.
std::vector<LayoutPlan> transpose_steps(const AxisMap& map, int64_t limit);

}  // namespace sprat::passes
