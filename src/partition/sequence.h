// The shortest sequence of turns in which back ends can run a graph.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "partition/lists.h"

namespace sprat::partition {

/// A back end's turn is one part. In its own turns the runtime, which counts as one more back end after the
/// last, runs any number of control nodes.
struct Sequence {
  std::vector<size_t> backend_of_turn;
  std::vector<size_t> turn_of;
};

/// The first back end gets the fewest turns that are possible; each later one as few as a heuristic finds,
/// which for two back ends is the least too. Each vertex runs in the earliest turn that it can.
/// Some vertex is not the runtime's.
Sequence fewest_turns(const Dag& dag, std::span<const size_t> backend_of, size_t backend_count);

}  // namespace sprat::partition
