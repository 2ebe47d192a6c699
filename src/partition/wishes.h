// A Placement, checked against a model's nodes and the back ends.
#pragma once

#include <span>
#include <string>

#include "backend/backend.h"
#include "partition/placement.h"

namespace sprat::partition {

class Wishes {
 public:
  /// The user has none.
  Wishes() = default;
  /// `node_names` are those of the source models of all methods, with the nodes that were folded away.
  /// Throws invalid_argument, with the pattern's place, for a pattern that matches no node, a back end that
  /// is not among `backends`, and rules that contradict each other.
  Wishes(const Placement& placement, std::span<const std::string> node_names, backend::Backends backends);
};

}  // namespace sprat::partition
