#include "partition/schedule.h"

#include <algorithm>
#include <functional>

#include "partition/disjoint_sets.h"
#include "partition/traffic.h"

namespace sprat::partition {
namespace {

/// The graph with each cluster as one vertex.
struct Clusters {
  Clusters(const Dag& flow, const Assignment& assignment)
      : members(ClusterFinder(flow, assignment.ties).all()), cluster_of(flow.size()) {
    std::vector<Lists::Entry> edges;
    for (size_t cluster = 0; cluster < members.size(); ++cluster) {
      backend_of.push_back(assignment.backend_of[members[cluster][0]]);
      for (const size_t vertex : members[cluster]) cluster_of[vertex] = cluster;
      for (const size_t vertex : members[cluster]) {
        for (const size_t earlier : flow.before[vertex]) {
          if (cluster_of[earlier] != cluster) edges.emplace_back(cluster_of[earlier], cluster);
        }
      }
    }
    dag = Dag(members.size(), std::move(edges));
  }

  std::vector<size_t> turns_of_vertices(const Sequence& sequence) const {
    std::vector<size_t> turns = cluster_of;
    for (size_t& turn : turns) turn = sequence.turn_of[turn];
    return turns;
  }

  Lists members;
  std::vector<size_t> cluster_of;
  std::vector<size_t> backend_of;
  Dag dag;
};

/// Moves clusters from their earliest turns to those of their first readers.
class Sinker {
 public:
  Sinker(Terms& terms, const Clusters& clusters, Sequence& sequence)
      : terms_(terms), clusters_(clusters), sequence_(sequence), targets_(sequence.turn_of) {}

  void run() && {
    // One at a time first, which finds the narrowest place in a chain that widens towards its reader.
    for (size_t cluster = targets_.size(); cluster-- > 0;) {
      if (aim(cluster)) move_if_better(std::span(&cluster, 1));
    }
    // Then all that can move and is connected, since a chain may gain only as a whole.
    DisjointSets connected(targets_.size());
    std::vector<size_t> chain_of(targets_.size(), kNone);
    for (size_t cluster = targets_.size(); cluster-- > 0;) {
      if (!aim(cluster)) continue;
      chain_of[cluster] = cluster;
      for (const size_t reader : clusters_.dag.after[cluster]) {
        if (chain_of[reader] != kNone) connected.unite(cluster, reader);
      }
    }
    for (size_t& chain : chain_of) {
      if (chain != kNone) chain = connected.find(chain);
    }
    const Lists chains = Lists::by_key(chain_of.size(), chain_of);
    for (size_t i = 0; i < chains.size(); ++i) {
      if (!chains[i].empty()) move_if_better(chains[i]);
    }
  }

 private:
  /// Sets its target from its readers' targets. False if it cannot move.
  bool aim(size_t cluster) {
    const size_t backend = clusters_.backend_of[cluster];
    size_t first = kNone;
    for (const size_t reader : clusters_.dag.after[cluster]) first = std::min(first, targets_[reader]);
    if (first == kNone || backend == terms_.backends().size() ||
        sequence_.backend_of_turn[first] != backend) {
      return false;
    }
    targets_[cluster] = first;
    return first != sequence_.turn_of[cluster];
  }

  void move_if_better(std::span<const size_t> moving) {
    if (!traffic_) traffic_.emplace(terms_.costs(), clusters_.turns_of_vertices(sequence_));
    const auto move_to = [&](const std::vector<size_t>& turns) {
      double change = 0;
      for (const size_t cluster : moving) {
        for (const size_t vertex : clusters_.members[cluster])
          change += traffic_->move(vertex, turns[cluster]);
      }
      return change;
    };
    if (move_to(targets_) < 0) {
      for (const size_t cluster : moving) sequence_.turn_of[cluster] = targets_[cluster];
    } else {
      move_to(sequence_.turn_of);
      for (const size_t cluster : moving) targets_[cluster] = sequence_.turn_of[cluster];
    }
  }

  Terms& terms_;
  const Clusters& clusters_;
  Sequence& sequence_;
  std::vector<size_t> targets_;
  std::optional<Traffic> traffic_;
};

}  // namespace

Sequence schedule(Terms& terms, const Assignment& assignment) {
  const std::vector<size_t>& backend_of = assignment.backend_of;
  if (backend_of.empty()) return {};
  if (std::ranges::adjacent_find(backend_of, std::not_equal_to()) == backend_of.end()) {
    return {.backend_of_turn = {backend_of[0]}, .turn_of = std::vector<size_t>(backend_of.size())};
  }
  const Clusters clusters(terms.flow().dag(), assignment);
  Sequence sequence = fewest_turns(clusters.dag, clusters.backend_of, terms.backends().size());
  Sinker(terms, clusters, sequence).run();
  sequence.turn_of = clusters.turns_of_vertices(sequence);
  return sequence;
}

}  // namespace sprat::partition
