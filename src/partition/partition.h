// A graph to the fewest parts that its back ends can run one after another.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "partition/wishes.h"

namespace sprat::partition {

/// A part, or one of the runtime's own nodes.
struct Unit {
  /// A position in the list of back ends; nothing for the runtime.
  std::optional<size_t> backend;
  /// In an order in which they can run. A composite is among them if the back end takes it or its pieces.
  std::vector<const ir::Node*> nodes;
  /// For a branch or loop, the units of each region.
  std::vector<std::vector<Unit>> regions;
};

/// Why a node is not on a back end that is preferred to the one it has.
struct Refusal {
  const ir::Node* node = nullptr;
  size_t backend = 0;
  std::string reason;
};

/// A group that no single part of a back end could hold.
struct BrokenGroup {
  std::string name;
  size_t backend = 0;
  /// From a member, through what cannot join the part, to a member. Each node waits for the one before it, or
  /// is in one group with it. Empty if the members lie in different regions or on different back ends. Once a
  /// graph's paths hold a million nodes in all, the others keep only their ends and the obstacle.
  std::vector<const ir::Node*> path;
  /// The same in words, by the model's names.
  std::string reason;
};

/// It points into the graph.
struct Partition {
  /// In running order. Every node is in exactly one.
  std::vector<Unit> units;
  // These two cover the regions too.
  std::vector<Refusal> refusals;
  std::vector<BrokenGroup> broken_groups;
};

/// Gives each node to the first back end that takes it and its groups. Throws unsupported, with each back
/// end's reason, for a node that is left with none.
Partition partition(const ir::Graph& graph, backend::Backends backends, const Wishes& wishes = {});

}  // namespace sprat::partition
