#include "partition/terms.h"

#include <algorithm>
#include <map>

#include "backend/pieces.h"
#include "base/text.h"

namespace sprat::partition {

Terms::Terms(const Flow& flow, backend::Backends backends, const Wishes& wishes,
             const std::vector<bool>& scattered)
    : flow_(flow), backends_(backends), wishes_(wishes), answers_(backends.size()) {
  if (!wishes.name_nodes()) return;
  std::map<size_t, std::vector<size_t>> members;
  std::vector<bool> has_pins(backends.size());
  wish_of_.reserve(flow.size());
  for (size_t vertex = 0; vertex < flow.size(); ++vertex) {
    const Wish& wish = wish_of_.emplace_back(wishes.of(flow.node(vertex)));
    for (const size_t group : wish.groups) members[group].push_back(vertex);
    if (wish.pin) has_pins.at(wish.pin->backend) = true;
  }
  for (auto& [group, vertices] : members) {
    users_groups_.push_back({.members = std::move(vertices),
                             .users_name = &wishes.group_name(group),
                             .scattered = scattered[group]});
  }
  for (size_t backend = 0; backend < backends.size(); ++backend) {
    if (has_pins[backend]) spread_pins(backend);
  }
}

// Before any node is placed, or an earlier back end would take the rest of a pinned node's group.
void Terms::spread_pins(size_t backend) {
  std::vector<const StatedGroup*> stated;
  for (const StatedGroup& group : users_groups_) stated.push_back(&group);
  for (const StatedGroup& group : own_groups(backend)) stated.push_back(&group);
  for (const MergedGroup& group : merge_groups(flow_.size(), stated)) {
    const auto pinned = std::ranges::find_if(
        group.members, [&](size_t member) { return pin(member) && pin(member)->backend == backend; });
    if (pinned == group.members.end()) continue;
    const Rule rule = *pin(*pinned);
    for (const size_t member : group.members) {
      Wish& wish = wish_of_[member];
      if (!wish.allows(backend)) {
        wishes_.contradict(rule, to_string(flow_.node(*pinned).origin), wish,
                           to_string(flow_.node(member).origin));
      }
      if (!wish.pin) wish.pin = rule;
    }
  }
}

std::optional<Rule> Terms::pin(size_t vertex) const {
  return wish_of_.empty() ? std::nullopt : wish_of_[vertex].pin;
}

std::optional<std::string> Terms::objection(size_t vertex, size_t backend) const {
  if (wish_of_.empty() || wish_of_[vertex].allows(backend)) return std::nullopt;
  const Wish& wish = wish_of_[vertex];
  if (wish.pin)
    return cat("pinned to ", backends_[wish.pin->backend]->name(), " by ", wishes_.place(*wish.pin));
  return cat("excluded by ", wishes_.place(*wish.exclusion_from(backend)));
}

std::span<const StatedGroup> Terms::own_groups(size_t backend) {
  std::optional<std::vector<StatedGroup>>& groups = answers_[backend].groups;
  if (groups) return *groups;
  groups.emplace();
  for (backend::Group& group : backends_[backend]->groups(flow_.graph())) {
    StatedGroup stated = {.refusal = std::move(group.refusal)};
    for (const ir::Node* node : group.nodes) {
      if (!ir::belongs_to_runtime(node->op())) stated.members.push_back(flow_.producer(*node->output()));
    }
    if (!stated.members.empty()) groups->push_back(std::move(stated));
  }
  return *groups;
}

const std::optional<std::string>& Terms::refusal(size_t vertex, size_t backend) {
  Answers& answers = answers_[backend];
  answers.asked.resize(flow_.size());
  answers.refusals.resize(flow_.size());
  if (!answers.asked[vertex]) {
    answers.refusals[vertex] = backend::refusal_even_in_pieces(*backends_[backend], flow_.node(vertex));
    answers.asked[vertex] = true;
  }
  return answers.refusals[vertex];
}

}  // namespace sprat::partition
