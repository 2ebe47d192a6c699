// Vertices that must run in one part, and what that forces in with them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "partition/lists.h"

namespace sprat::partition {

/// Disjoint sets of vertices, each linked in a ring.
class Ties {
 public:
  explicit Ties(size_t vertex_count);

  void tie(std::span<const size_t> vertices);
  void untie(std::span<const size_t> vertices);
  /// The vertex itself, if it is tied to no other.
  size_t next(size_t vertex) const { return next_[vertex]; }

 private:
  std::vector<size_t> next_;
};

/// A cluster is a set of vertices that all wait on each other, if tied vertices wait on each other: a
/// strongly connected component. It can run only as one part.
class ClusterFinder {
 public:
  /// The ties may change between calls.
  ClusterFinder(const Dag& dag, const Ties& ties);

  /// In an order in which they can run.
  Lists all();
  /// Those into which a former cluster has fallen, in time that depends on it alone.
  Lists within(std::span<const size_t> vertices);

 private:
  const Dag& dag_;
  const Ties& ties_;
  // Each vertex's height on Tarjan's stack, from 1; 0 before its visit, and kNone after it or outside the
  // set.
  std::vector<size_t> heights_;
};

}  // namespace sprat::partition
