// A tangle is a cluster that holds both the back end's vertices and others: obstacles. Two searches from one
// obstacle, with the edges and against them, give each group's cycle through it that crosses the fewest other
// groups. Groups that need no other for that are broken whatever else is done, and all go at once. If no
// obstacle shows one, the group that lies on the most shortest cycles goes. Then the rest is looked at again.
#include "partition/untangle.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "base/signal.h"

namespace sprat::partition {
namespace {

/// Obstacles are tried from the middle of a tangle, which tends to halve it, so most graphs need a few dozen
/// visits to each vertex. Past this many, large tangles are given up wholesale, to keep the time linear.
constexpr size_t kVisitsPerVertex = 32;
constexpr size_t kFreeVisits = 1 << 22;
/// A tangle of this size costs little however it is taken apart.
constexpr size_t kSmallTangle = 32;
/// How many obstacles are tried before a group is chosen: all in a small tangle, a few in a large one.
constexpr size_t kFewestObstacles = 3;
constexpr size_t kVisitsPerChoice = 1024;
/// Nested groups have paths whose total length is quadratic. Past this total, paths keep only their ends.
constexpr size_t kStepsInAllPaths = 1 << 20;
constexpr size_t kStepsAtEachEnd = 3;

/// A breadth-first search of a tangle, nearest first by the number of the back end's groups crossed.
class Trails {
 public:
  struct Mark {
    /// kNone until it is reached. Outside the tangle it never is kNone, which keeps the search inside.
    size_t crossings = 0;
    size_t parent = kNone;
    bool by_tie = false;
    bool ring_opened = false;
  };

  Trails(const Lists& edges, const Ties& ties, const std::vector<bool>& taken)
      : edges_(edges), ties_(ties), taken_(taken), marks_(edges.size()) {}

  void search(std::span<const size_t> tangle, size_t start) {
    for (const size_t vertex : tangle) marks_[vertex] = {.crossings = kNone};
    order_.clear();
    reach(start, {});
    for (size_t head = 0, crossings = 0; head < order_.size(); ++crossings) {
      const size_t layer = head;
      for (; head < order_.size(); ++head) {
        const size_t vertex = order_[head];
        for (const size_t other : edges_[vertex]) reach(other, {.crossings = crossings, .parent = vertex});
        if (!taken_[vertex]) open_ring(vertex, crossings);
      }
      for (size_t i = layer; i < head; ++i) open_ring(order_[i], crossings + 1);
    }
  }

  std::span<const size_t> order() const { return order_; }
  const Mark& operator[](size_t vertex) const { return marks_[vertex]; }

 private:
  void reach(size_t vertex, const Mark& mark) {
    if (marks_[vertex].crossings != kNone) return;
    marks_[vertex] = mark;
    order_.push_back(vertex);
  }

  void open_ring(size_t vertex, size_t crossings) {
    for (size_t member = vertex; !marks_[member].ring_opened; member = ties_.next(member)) {
      reach(member, {.crossings = crossings, .parent = vertex, .by_tie = true});
      marks_[member].ring_opened = true;
    }
  }

  const Lists& edges_;
  const Ties& ties_;
  const std::vector<bool>& taken_;
  std::vector<Mark> marks_;
  std::vector<size_t> order_;
};

class Untangler {
 public:
  Untangler(const Dag& dag, std::span<const Candidate> candidates, std::vector<bool>& taken, Ties& ties)
      : dag_(dag),
        candidates_(candidates),
        taken_(taken),
        ties_(ties),
        finder_(dag, ties),
        from_obstacle_(dag.after, ties, taken),
        to_obstacle_(dag.before, ties, taken),
        candidate_of_(dag.size(), kNone),
        cycles_(candidates.size()) {}

  std::vector<Break> run() && {
    for (size_t i = 0; i < candidates_.size(); ++i) {
      ties_.tie(candidates_[i].members);
      for (const size_t member : candidates_[i].members) candidate_of_[member] = i;
    }
    queue_tangles(finder_.all());
    for (; !tangles_.empty(); tangles_.pop_front()) {
      check_signal();
      loosen(tangles_.front());
      visits_ += tangles_.front().size();
      queue_tangles(finder_.within(tangles_.front()));
    }
    std::ranges::sort(breaks_, {}, &Break::candidate);
    return std::move(breaks_);
  }

 private:
  /// A group's cycle through the obstacle that was searched last.
  struct Cycle {
    size_t leaves_at = 0;
    size_t returns_at = 0;
    size_t crossings = 0;
    // Over all the obstacles tried for one choice.
    size_t votes = 0;
    size_t voter = 0;
  };

  void queue_tangles(const Lists& clusters) {
    const auto is_taken = [&](size_t vertex) -> bool { return taken_[vertex]; };
    for (size_t i = 0; i < clusters.size(); ++i) {
      const std::span<const size_t> cluster = clusters[i];
      if (std::ranges::any_of(cluster, is_taken) && !std::ranges::all_of(cluster, is_taken)) {
        tangles_.emplace_back(cluster.begin(), cluster.end());
      }
    }
  }

  /// Breaks at least one group.
  void loosen(std::span<const size_t> tangle) {
    std::vector<size_t> obstacles;
    std::vector<size_t> groups;
    for (const size_t vertex : tangle) {
      const size_t group = candidate_of_[vertex];
      if (!taken_[vertex]) obstacles.push_back(vertex);
      if (group == kNone || candidates_[group].members[0] != vertex) continue;
      groups.push_back(group);
      cycles_[group].votes = 0;
    }
    std::ranges::sort(obstacles);

    if (tangle.size() > kSmallTangle && visits_ > kFreeVisits + kVisitsPerVertex * dag_.size()) {
      find_cycles(tangle, groups, obstacles[obstacles.size() / 2]);
      std::erase_if(groups,
                    [&](size_t g) { return has_one_gate(g, dag_.after) || has_one_gate(g, dag_.before); });
      for (const size_t group : groups) give_up(group, cycles_[group].crossings > 0);
      return;
    }

    const size_t tries =
        std::min(obstacles.size(), std::max(kFewestObstacles, kVisitsPerChoice / tangle.size()));
    for (size_t i = 0; i < tries; ++i) {
      const size_t obstacle =
          obstacles[(obstacles.size() / 2 + i * obstacles.size() / tries) % obstacles.size()];
      const size_t fewest = find_cycles(tangle, groups, obstacle);
      for (const size_t group : groups) {
        Cycle& cycle = cycles_[group];
        if (cycle.crossings != fewest) continue;
        ++cycle.votes;
        cycle.voter = obstacle;
        if (fewest == 0) give_up(group, false);
      }
      if (fewest == 0) return;
    }
    const size_t chosen = std::ranges::max(groups, {}, [&](size_t group) {
      const size_t votes = cycles_[group].votes;
      return std::tuple(votes > 0, !candidates_[group].stays, votes, -std::ssize(candidates_[group].members),
                        group);
    });
    find_cycles(tangle, groups, cycles_[chosen].voter);
    give_up(chosen, false);
  }

  /// Gives the fewest other groups that any group's cycle crosses.
  size_t find_cycles(std::span<const size_t> tangle, std::span<const size_t> groups, size_t obstacle) {
    obstacle_ = obstacle;
    visits_ += 2 * tangle.size();
    const auto find_nearest_members = [&](Trails& trails, size_t Cycle::*nearest) {
      trails.search(tangle, obstacle);
      for (auto vertex = trails.order().rbegin(); vertex != trails.order().rend(); ++vertex) {
        if (candidate_of_[*vertex] != kNone) cycles_[candidate_of_[*vertex]].*nearest = *vertex;
      }
    };
    find_nearest_members(to_obstacle_, &Cycle::leaves_at);
    find_nearest_members(from_obstacle_, &Cycle::returns_at);
    size_t fewest = kNone;
    for (const size_t group : groups) {
      Cycle& cycle = cycles_[group];
      cycle.crossings = to_obstacle_[cycle.leaves_at].crossings + from_obstacle_[cycle.returns_at].crossings;
      fewest = std::min(fewest, cycle.crossings);
    }
    return fewest;
  }

  /// All ways out of the group, or into it, pass one member, as for a dequantise, an operator and a quantise.
  /// Tying such a group makes nothing wait that did not already.
  bool has_one_gate(size_t group, const Lists& edges) const {
    const auto is_outside = [&](size_t vertex) { return candidate_of_[vertex] != group; };
    return std::ranges::count_if(candidates_[group].members, [&](size_t member) {
             return edges[member].empty() || std::ranges::any_of(edges[member], is_outside);
           }) == 1;
  }

  void give_up(size_t group, bool wholesale) {
    breaks_.push_back(trace(group));
    breaks_.back().wholesale = wholesale;
    const Candidate& candidate = candidates_[group];
    ties_.untie(candidate.members);
    for (const size_t member : candidate.members) {
      candidate_of_[member] = kNone;
      taken_[member] = candidate.stays;
    }
  }

  Break trace(size_t group) {
    using Link = PathStep::Link;
    const size_t most_steps = steps_ < kStepsInAllPaths ? kNone : kStepsAtEachEnd;
    // Each step has the link to the one after it here, and the obstacle is left out.
    const auto towards_obstacle = [&](const Trails& trails, size_t vertex) {
      std::vector<PathStep> steps;
      for (; vertex != obstacle_ && steps.size() < most_steps; vertex = trails[vertex].parent) {
        steps.push_back({vertex, trails[vertex].by_tie ? Link::tied : Link::waits});
      }
      if (vertex != obstacle_) steps.back().link = Link::far;
      return steps;
    };
    Break broken = {.candidate = group};
    Link link = Link::waits;
    for (const PathStep& step : towards_obstacle(to_obstacle_, cycles_[group].leaves_at)) {
      broken.path.push_back({step.vertex, link});
      link = step.link;
    }
    broken.obstacle = broken.path.size();
    broken.path.push_back({obstacle_, link});
    const std::vector<PathStep> back = towards_obstacle(from_obstacle_, cycles_[group].returns_at);
    broken.path.insert(broken.path.end(), back.rbegin(), back.rend());
    steps_ += broken.path.size();
    return broken;
  }

  const Dag& dag_;
  std::span<const Candidate> candidates_;
  std::vector<bool>& taken_;
  Ties& ties_;

  ClusterFinder finder_;
  Trails from_obstacle_;
  Trails to_obstacle_;
  size_t obstacle_ = 0;
  std::vector<size_t> candidate_of_;
  std::vector<Cycle> cycles_;
  std::deque<std::vector<size_t>> tangles_;
  std::vector<Break> breaks_;
  size_t visits_ = 0;
  size_t steps_ = 0;
};

}  // namespace

std::vector<Break> untangle(const Dag& dag, std::span<const Candidate> candidates, std::vector<bool>& taken,
                            Ties& ties) {
  if (candidates.empty()) return {};
  return Untangler(dag, candidates, taken, ties).run();
}

}  // namespace sprat::partition
