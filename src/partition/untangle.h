// Finds the groups that one back end must give up, so that no part waits on itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "partition/lists.h"
#include "partition/ties.h"

namespace sprat::partition {

/// A group of which the back end takes every member.
struct Candidate {
  std::span<const size_t> members;
  /// Its members stay on the back end even if it breaks. Other groups give way to it.
  bool stays = false;
};

struct PathStep {
  /// How it follows from the step before.
  enum class Link : uint8_t { waits, tied, far };
  size_t vertex = 0;
  Link link = Link::waits;
};

struct Break {
  size_t candidate = 0;
  /// From a member to a member.
  std::vector<PathStep> path;
  /// A position in `path`, of a vertex that is not on the back end.
  size_t obstacle = 0;
  /// It was given up with the rest of a tangle that was too large to take apart group by group.
  bool wholesale = false;
};

/// `taken` marks the back end's vertices, and `ties` has the groups that earlier back ends kept. Ties the
/// candidates that can be kept, and unmarks the members of the others, unless they stay.
std::vector<Break> untangle(const Dag& dag, std::span<const Candidate> candidates, std::vector<bool>& taken,
                            Ties& ties);

}  // namespace sprat::partition
