// Which back end runs each node of one graph.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "partition/partition.h"
#include "partition/terms.h"
#include "partition/ties.h"

namespace sprat::partition {

struct Rejection {
  size_t vertex = 0;
  size_t backend = 0;
  std::string reason;
  /// The user's rules or groups are the cause.
  bool by_wish = false;
};

struct Assignment {
  /// The control nodes are the runtime's, and the rest is open.
  explicit Assignment(const Terms& terms);
  /// With nothing to report.
  Assignment(std::vector<size_t> backends, Ties kept)
      : backend_of(std::move(backends)), ties(std::move(kept)) {}

  /// kNone while it is open. The runtime counts as one more back end, after the last.
  std::vector<size_t> backend_of;
  /// The groups that were kept. No cluster that they form spans two back ends.
  Ties ties;
  std::vector<Rejection> rejections;
  std::vector<BrokenGroup> broken_groups;
};

/// Gives the back end the open vertices that it can have, and each of the others a rejection.
///
/// A group that cannot be whole on a back end stays out of it, and is reported if a path or a region is the
/// cause. Two cases differ, because staying out would end the compile. The last of several back ends is the
/// fallback: there a user's group does not bind, unless it is pinned there. And a group that does bind, on
/// the last back end or the one that it is pinned to, is reported and then dissolved: first what the user
/// stated, and only if that is not enough the back end's own groups, whose members are then judged alone.
void offer(Terms& terms, size_t backend, Assignment& assignment);

/// Throws unsupported, with the reasons, if a vertex is open.
void require_complete(const Terms& terms, const Assignment& assignment);

}  // namespace sprat::partition
