#include "partition/partition.h"

#include <set>
#include <unordered_map>

#include "base/signal.h"
#include "ir/symbol_scope.h"
#include "partition/schedule.h"
#include "partition/small_parts.h"

namespace sprat::partition {
namespace {

class Partitioner {
 public:
  Partitioner(backend::Backends backends, const Wishes& wishes)
      : backends_(backends),
        wishes_(wishes),
        homes_(wishes.group_count()),
        scattered_(wishes.group_count()) {}

  Partition run(const ir::Graph& graph) && {
    if (wishes_.group_count() > 0) find_scattered_groups(graph);
    for (const ir::Value* input : graph.inputs()) {
      for (const ir::Symbol symbol : ir::symbols_in(input->shape())) scope_.define(symbol);
    }
    result_.units = units_of(graph);
    return std::move(result_);
  }

 private:
  using RegionUnits = std::unordered_map<const ir::Node*, std::vector<std::vector<Unit>>>;

  void find_scattered_groups(const ir::Graph& graph) {
    for (const ir::Node* node : graph.nodes()) {
      for (const ir::Graph& region : node->regions()) find_scattered_groups(region);
      for (const size_t group : wishes_.of(*node).groups) {
        if (homes_[group] && homes_[group] != &graph) scattered_[group] = true;
        homes_[group] = &graph;
      }
    }
  }

  std::vector<Unit> units_of(const ir::Graph& graph) {
    const size_t outer = scope_.mark();
    for (const ir::Value* input : graph.inputs()) scope_.define_bare(input->shape());
    RegionUnits regions;
    Binders binders;
    size_t controls = 0;
    for (const ir::Node* node : graph.nodes()) {
      if (!is_control(node->op())) continue;
      for (const ir::Graph& region : node->regions()) regions[node].push_back(units_of(region));
      for (const ir::Symbol symbol : scope_.define_bound_by(*node)) binders[symbol.id] = controls;
      ++controls;
    }
    scope_.rewind(outer);

    const Flow flow(graph, binders);
    Terms terms(flow, backends_, wishes_, scattered_);
    Assignment assignment(terms);
    for (size_t backend = 0; backend < backends_.size(); ++backend) {
      offer(terms, backend, assignment);
      withdraw_small_parts(terms, backend, assignment);
    }
    check_signal();
    require_complete(terms, assignment);
    const Sequence sequence = schedule(terms, assignment);
    report(flow, std::move(assignment));
    return lay_out(flow, sequence, std::move(regions));
  }

  std::vector<Unit> lay_out(const Flow& flow, const Sequence& sequence, RegionUnits regions) const {
    std::unordered_map<size_t, std::vector<const ir::Node*>> size_lists;
    for (const Flow::SizeList& list : flow.size_lists()) size_lists[list.binder].push_back(list.node);
    std::vector<Unit> units;
    const auto add_size_lists = [&](size_t binder) {
      for (const ir::Node* node : size_lists[binder]) units.push_back({.nodes = {node}});
    };

    add_size_lists(kNone);
    const Lists turns = Lists::by_key(sequence.backend_of_turn.size(), sequence.turn_of);
    for (size_t turn = 0; turn < turns.size(); ++turn) {
      if (const size_t backend = sequence.backend_of_turn[turn]; backend < backends_.size()) {
        Unit& part = units.emplace_back(Unit{.backend = backend});
        for (const size_t vertex : turns[turn]) part.nodes.push_back(&flow.node(vertex));
        continue;
      }
      for (const size_t vertex : turns[turn]) {
        const ir::Node* node = &flow.node(vertex);
        units.push_back({.nodes = {node}, .regions = std::move(regions[node])});
        add_size_lists(vertex);
      }
    }
    return units;
  }

  void report(const Flow& flow, Assignment assignment) {
    std::vector<size_t> vertices;
    vertices.reserve(assignment.rejections.size());
    for (const Rejection& rejection : assignment.rejections) vertices.push_back(rejection.vertex);
    const Lists by_vertex = Lists::by_key(flow.size(), vertices);
    for (size_t vertex = 0; vertex < flow.size(); ++vertex) {
      for (const size_t i : by_vertex[vertex]) {
        Rejection& rejection = assignment.rejections[i];
        result_.refusals.push_back({&flow.node(vertex), rejection.backend, std::move(rejection.reason)});
      }
    }
    for (BrokenGroup& group : assignment.broken_groups) {
      // Each region in which a scattered group has members finds it broken.
      if (group.path.empty() && !pathless_.emplace(group.backend, group.reason).second) continue;
      result_.broken_groups.push_back(std::move(group));
    }
  }

  backend::Backends backends_;
  const Wishes& wishes_;
  // For each of the user's groups, a graph that holds a member, and whether another does.
  std::vector<const ir::Graph*> homes_;
  std::vector<bool> scattered_;
  ir::SymbolScope scope_;
  std::set<std::pair<size_t, std::string>> pathless_;
  Partition result_;
};

}  // namespace

Partition partition(const ir::Graph& graph, backend::Backends backends, const Wishes& wishes) {
  return Partitioner(backends, wishes).run(graph);
}

}  // namespace sprat::partition
