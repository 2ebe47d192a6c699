// Seeded random graphs with random support and groups, for splitting.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace sprat::testing {

struct RandomSplitOptions {
  size_t fewest_nodes = 2;
  size_t most_nodes = 30;
  /// The back ends in front of the fallback, which takes every node.
  size_t accelerators = 1;
};

/// Nodes go by the names of their origins, which are "n0", "n1"... in the graph's order.
struct RandomSplit {
  using Names = std::vector<std::string>;
  struct Accelerator {
    Names refused;
    /// They may overlap, and hold refused nodes.
    std::vector<Names> groups;
  };

  /// Elementwise operators on float32[2,3], which keep finite inputs finite. Every node reaches an output.
  ir::Graph graph;
  Names names;
  std::vector<Accelerator> accelerators;
  std::vector<Names> users_groups;
};

RandomSplit random_split(uint64_t seed, const RandomSplitOptions& options = {});

}  // namespace sprat::testing
