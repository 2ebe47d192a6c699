#include "partition/ties.h"

#include <algorithm>
#include <numeric>

namespace sprat::partition {

Ties::Ties(size_t vertex_count) : next_(vertex_count) { std::iota(next_.begin(), next_.end(), size_t{0}); }

void Ties::tie(std::span<const size_t> vertices) {
  for (size_t i = 0; i < vertices.size(); ++i) next_[vertices[i]] = vertices[(i + 1) % vertices.size()];
}

void Ties::untie(std::span<const size_t> vertices) {
  for (const size_t vertex : vertices) next_[vertex] = vertex;
}

ClusterFinder::ClusterFinder(const Dag& dag, const Ties& ties)
    : dag_(dag), ties_(ties), heights_(dag.size(), kNone) {}

Lists ClusterFinder::all() {
  std::vector<size_t> vertices(dag_.size());
  std::iota(vertices.begin(), vertices.end(), size_t{0});
  return within(vertices);
}

Lists ClusterFinder::within(std::span<const size_t> vertices) {
  struct Visit {
    size_t vertex;
    size_t lowest;
    size_t edge = 0;
  };
  Lists clusters;
  std::vector<Visit> visits;
  std::vector<size_t> stack;
  const auto enter = [&](size_t vertex) {
    stack.push_back(vertex);
    heights_[vertex] = stack.size();
    visits.push_back({vertex, stack.size()});
  };

  for (const size_t vertex : vertices) heights_[vertex] = 0;
  for (const size_t root : vertices) {
    if (heights_[root] == 0) enter(root);
    while (!visits.empty()) {
      Visit& visit = visits.back();
      const std::span<const size_t> before = dag_.before[visit.vertex];
      if (visit.edge <= before.size()) {
        const size_t other = visit.edge < before.size() ? before[visit.edge] : ties_.next(visit.vertex);
        ++visit.edge;
        if (heights_[other] == 0) {
          enter(other);
        } else {
          visit.lowest = std::min(visit.lowest, heights_[other]);
        }
        continue;
      }
      const Visit done = visit;
      visits.pop_back();
      if (done.lowest < heights_[done.vertex]) {
        visits.back().lowest = std::min(visits.back().lowest, done.lowest);
        continue;
      }
      const std::span<const size_t> cluster = std::span(stack).subspan(done.lowest - 1);
      for (const size_t vertex : cluster) heights_[vertex] = kNone;
      clusters.push_back(cluster);
      stack.resize(done.lowest - 1);
    }
  }
  return clusters;
}

}  // namespace sprat::partition
