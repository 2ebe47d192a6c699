// Seeded graphs for comparing two ways of running one model.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace sprat::testing {

/// A few layers of the kinds that passes and back ends fuse, in the spellings of exporters, and near misses
/// of them: a wrong constant or axis, a result that is read twice. Some sizes are symbolic, and there are
/// often several outputs.
ir::Graph random_graph(uint64_t seed);

/// How many seeds a test tries: `usual`, unless SPRAT_RANDOM_GRAPHS asks for a longer search.
uint64_t random_graph_count(uint64_t usual);

/// Valid inputs for any random_graph. The seed also chooses the symbolic sizes.
std::vector<ir::Tensor> random_graph_inputs(const ir::Graph& graph, uint64_t seed);

/// As close(), but with the tolerance of a few layers, and on a scale of at least 1, since an output of
/// a random graph may be all that is left when larger numbers cancel.
::testing::AssertionResult agree(const std::vector<ir::Tensor>& actual,
                                 const std::vector<ir::Tensor>& expected);

}  // namespace sprat::testing
