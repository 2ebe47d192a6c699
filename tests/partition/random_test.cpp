// Random graphs, checked by plain searches over sets of nodes that share nothing with the partitioner.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <iostream>

#include "base/text.h"
#include "harness/random_split.h"
#include "partition/scene.h"

namespace sprat::testing {
namespace {

/// Bit i stands for node i.
using NodeSet = uint32_t;
using NodeSets = std::vector<NodeSet>;

NodeSet bit_of(const std::string& name) { return NodeSet{1} << std::stoi(name.substr(1)); }
NodeSet bit_of(const ir::Node* node) { return bit_of(node->output()->name); }

template <class Range>
NodeSet set_of(const Range& items) {
  NodeSet set = 0;
  for (const auto& item : items) set |= bit_of(item);
  return set;
}

void add_merging(NodeSets& groups, NodeSet group) {
  std::erase_if(groups, [&, stated = group](NodeSet other) {
    if (other & stated) group |= other;
    return (other & stated) != 0;
  });
  groups.push_back(group);
}

class Trial {
 public:
  Trial(uint64_t seed, const RandomSplitOptions& options)
      : split_(random_split(seed, options)),
        scene_(std::move(split_.graph), options.accelerators == 1 ? "npu cpu" : "npu gpu cpu") {
    for (const ir::Node* node : scene_.graph.nodes()) {
      NodeSet& operands = operands_.emplace_back();
      for (const ir::Value* value : node->inputs())
        operands |= value->producer() ? bit_of(value->producer()) : 0;
    }
    for (const Names& group : split_.users_groups) scene_.group("mine", join(group, " "));
    for (size_t backend = 0; backend < options.accelerators; ++backend) {
      const RandomSplit::Accelerator& accelerator = split_.accelerators[backend];
      scene_.refuses(kNames[backend], join(accelerator.refused, " "));
      for (const Names& group : accelerator.groups) {
        const bool refused = (set_of(group) & set_of(accelerator.refused)) != 0;
        scene_.own_group(kNames[backend], join(group, " "), refused ? std::optional("no") : std::nullopt);
      }
    }
    result_ = &scene_.run();
    for (const partition::Unit& unit : result_->units) {
      parts_.push_back(set_of(unit.nodes));
      placed_[*unit.backend] |= parts_.back();
      ++counts_[*unit.backend];
    }
  }

  void check() {
    check_order();
    NodeSet open = all();
    for (size_t backend = 0; backend < split_.accelerators.size(); ++backend) {
      check_backend(backend, open);
      open &= ~placed_[backend];
    }
  }

  /// Parts on each back end, and then in all.
  using Counts = std::array<int, 4>;
  Counts counts() const { return {counts_[0], counts_[1], counts_[2], static_cast<int>(parts_.size())}; }

  /// Tries every sequence of parts, for the nodes where they are and the groups that were kept. Gives the
  /// least counts in order of preference, and the least total whatever the preference.
  std::pair<Counts, int> least_counts() const {
    constexpr int kMany = 99;
    std::vector<Counts> preferred(all() + 1, {kMany});
    std::vector<int> total(all() + 1, kMany);
    preferred[0] = {};
    total[0] = 0;
    for (NodeSet done = 0; done < all(); ++done) {
      for (size_t backend = 0; backend < placed_.size() && total[done] < kMany; ++backend) {
        const NodeSet left = placed_[backend] & ~done;
        for (NodeSet part = left; part != 0; part = (part - 1) & left) {
          if ((operands_of(part) & ~(done | part)) != 0 || with_groups(part, kept_) != part) continue;
          Counts counts = preferred[done];
          ++counts[backend];
          ++counts[3];
          preferred[done | part] = std::min(preferred[done | part], counts);
          total[done | part] = std::min(total[done | part], total[done] + 1);
        }
      }
    }
    return {preferred.back(), total.back()};
  }

  int broken = 0;
  int broken_by_waiting = 0;
  /// How many more groups the best choice would have kept.
  int broken_needlessly = 0;
  size_t kept() const { return kept_.size(); }

 private:
  static constexpr std::array kNames = {"npu", "gpu"};

  NodeSet all() const { return (NodeSet{1} << operands_.size()) - 1; }

  NodeSet operands_of(NodeSet nodes) const {
    NodeSet operands = 0;
    for (; nodes != 0; nodes &= nodes - 1) operands |= operands_[std::countr_zero(nodes)];
    return operands;
  }

  static NodeSet with_groups(NodeSet nodes, const NodeSets& groups) {
    for (const NodeSet group : groups) nodes |= group & nodes ? group : 0;
    return nodes;
  }

  /// Whether back ends with these nodes can take turns until all have run, with each group in one turn.
  bool can_run(const NodeSets& groups, const NodeSets& sides) const {
    NodeSet done = 0;
    for (NodeSet before = 1; before != done;) {
      before = done;
      for (const NodeSet side : sides) {
        NodeSet part = side & ~done;
        for (NodeSet larger = 0; larger != part;) {
          larger = part;
          for (NodeSet rest = part; rest != 0; rest &= rest - 1) {
            const NodeSet node = rest & -rest;
            if ((operands_of(node) | with_groups(node, groups)) & ~(done | part)) part &= ~node;
          }
        }
        done |= part;
      }
    }
    return done == all();
  }

  void check_order() const {
    NodeSet done = 0;
    for (const partition::Unit& unit : result_->units) {
      ASSERT_FALSE(unit.nodes.empty());
      NodeSet previous = 0;
      for (const ir::Node* node : unit.nodes) {
        const NodeSet bit = bit_of(node);
        ASSERT_TRUE(bit > previous && !(done & bit) && !(operands_of(bit) & ~done)) << node_name(*node);
        done |= previous = bit;
      }
    }
    ASSERT_EQ(done, all());
  }

  void check_backend(size_t backend, NodeSet open) {
    NodeSets groups;
    for (const Names& group : split_.users_groups) add_merging(groups, set_of(group));
    for (const Names& group : split_.accelerators[backend].groups) add_merging(groups, set_of(group));
    const NodeSet supported =
        all() & ~with_groups(set_of(split_.accelerators[backend].refused) | ~open, groups);
    std::erase_if(groups, [&](NodeSet group) { return (group & supported) == 0; });

    NodeSet in_broken_groups = 0;
    int broken_here = 0;
    for (const partition::BrokenGroup& report : result_->broken_groups) {
      if (report.backend != backend) continue;
      ++broken_here;
      in_broken_groups |= check_path(report, groups);
    }
    ASSERT_EQ(placed_[backend], supported & ~in_broken_groups);
    broken += broken_here;
    if (broken_here > 0) broken_needlessly += broken_here - fewest_broken(backend, groups, supported, open);
    for (const NodeSet group : groups) {
      if (group & in_broken_groups) continue;
      ASSERT_TRUE(std::ranges::any_of(parts_, [&](NodeSet part) { return (part & group) == group; }));
      kept_.push_back(group);
    }

    NodeSet explained = 0;
    for (const partition::Refusal& refusal : result_->refusals) {
      if (refusal.backend != backend) continue;
      ASSERT_TRUE(!(explained & bit_of(refusal.node)) && !refusal.reason.empty());
      explained |= bit_of(refusal.node);
    }
    ASSERT_EQ(explained, open & ~placed_[backend]);
    const Names& questions = scene_.backend(kNames[backend]).questions;
    ASSERT_EQ(std::popcount(set_of(questions) & open), std::ssize(questions));
  }

  /// Gives the group.
  NodeSet check_path(const partition::BrokenGroup& report, const NodeSets& groups) {
    const NodeSet group = with_groups(bit_of(report.path.at(0)), groups);
    EXPECT_TRUE(report.path.front() != report.path.back() && (group & bit_of(report.path.back())));
    EXPECT_NE(set_of(report.path) & ~group & ~placed_[report.backend], 0U);
    bool crosses_group = false;
    for (size_t i = 1; i < report.path.size(); ++i) {
      const NodeSet from = bit_of(report.path[i - 1]);
      const NodeSet to = bit_of(report.path[i]);
      if (operands_of(to) & from) continue;
      EXPECT_NE((with_groups(to, groups) | with_groups(to, kept_)) & from, 0U) << report.reason;
      crosses_group = true;
    }
    broken_by_waiting += crosses_group;
    return group;
  }

  int fewest_broken(size_t backend, const NodeSets& groups, NodeSet supported, NodeSet open) const {
    int fewest = std::ssize(groups);
    for (uint32_t choice = 0; choice < 1U << groups.size(); ++choice) {
      if (std::popcount(choice) >= fewest) continue;
      NodeSets whole = kept_;
      NodeSet taken = supported;
      for (size_t i = 0; i < groups.size(); ++i) {
        if (choice >> i & 1U) {
          taken &= ~groups[i];
        } else {
          whole.push_back(groups[i]);
        }
      }
      NodeSets sides(placed_.begin(), placed_.begin() + backend);
      sides.insert(sides.end(), {taken, open & ~taken});
      if (can_run(whole, sides)) fewest = std::popcount(choice);
    }
    EXPECT_GT(fewest, 0) << "all groups could have been kept";
    return fewest;
  }

  RandomSplit split_;
  Scene scene_;
  NodeSets operands_;
  const partition::Partition* result_ = nullptr;
  NodeSets parts_;
  std::array<NodeSet, 3> placed_ = {};
  std::array<int, 3> counts_ = {};
  NodeSets kept_;
};

TEST(RandomGraphs, KeepEveryPromise) {
  size_t kept = 0;
  int broken = 0;
  int by_waiting = 0;
  int needlessly = 0;
  for (uint64_t seed = 0; seed < 10'000; ++seed) {
    Trial trial(seed, {.accelerators = 1 + seed % 2});
    trial.check();
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
    kept += trial.kept();
    broken += trial.broken;
    by_waiting += trial.broken_by_waiting;
    needlessly += trial.broken_needlessly;
  }
  std::cout << kept << " groups kept; " << broken << " broken, " << by_waiting << " of them by waiting, and "
            << needlessly << " more than the fewest\n";
  EXPECT_GT(kept, 5000U);
  EXPECT_GT(by_waiting, 50);
  EXPECT_LE(needlessly * 100, broken);
}

TEST(RandomGraphs, HaveTheFewestPartsThatAnExhaustiveSearchFinds) {
  constexpr int kGraphs = 1000;
  for (const size_t accelerators : {1, 2}) {
    int least_on_first = 0;
    int least_by_preference = 0;
    int least_in_all = 0;
    for (uint64_t seed = 0, graphs = 0; graphs < kGraphs; ++seed) {
      Trial trial(seed, {.fewest_nodes = 8, .most_nodes = 13, .accelerators = accelerators});
      // Only graphs that use every back end count.
      if (std::ranges::count(trial.counts(), 0) > (accelerators == 1 ? 1 : 0)) continue;
      ++graphs;
      trial.check();
      const auto [preferred, total] = trial.least_counts();
      ASSERT_TRUE(!HasFailure() && trial.counts() >= preferred && trial.counts()[3] >= total)
          << "seed " << seed;
      least_on_first += trial.counts()[0] == preferred[0];
      least_by_preference += trial.counts() == preferred;
      least_in_all += trial.counts()[3] == total;
    }
    std::cout << accelerators + 1 << " back ends, of " << kGraphs
              << " graphs: the fewest parts on the first in " << least_on_first << ", on each in turn in "
              << least_by_preference << ", in all in " << least_in_all << '\n';
    EXPECT_EQ(least_on_first, kGraphs);
    EXPECT_GE(std::min(least_by_preference, least_in_all), accelerators == 1 ? kGraphs : kGraphs * 95 / 100);
  }
}

}  // namespace
}  // namespace sprat::testing
