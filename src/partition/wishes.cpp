#include "partition/wishes.h"

#include <algorithm>

#include "base/error.h"
#include "partition/disjoint_sets.h"
#include "partition/lists.h"
#include "partition/name_index.h"

namespace sprat::partition {
namespace {

void add_exclusion(Wish& wish, Rule rule) {
  const auto place = std::ranges::lower_bound(wish.exclusions, rule.backend, {}, &Rule::backend);
  if (place == wish.exclusions.end() || place->backend != rule.backend) wish.exclusions.insert(place, rule);
}

}  // namespace

const Rule* Wish::exclusion_from(size_t backend) const {
  const auto found = std::ranges::find(exclusions, backend, &Rule::backend);
  return found == exclusions.end() ? nullptr : &*found;
}

Wishes::Wishes(const Placement& placement, std::span<const std::string> node_names,
               backend::Backends backends, backend::Precision precision)
    : keep_small_parts_(placement.keep_small_parts) {
  if (placement.groups.empty() && placement.pins.empty() && placement.exclusions.empty() &&
      placement.kept_in_fp32.empty())
    return;
  for (const auto& backend : backends) backend_names_.emplace_back(backend->name());
  const NameIndex index(node_names, placement.is_for_excerpt);
  const std::span<const std::string_view> names = index.names();
  std::vector<Wish> wishes(names.size());

  for (const NodePattern& pattern : placement.kept_in_fp32) {
    for (const size_t name : index.matches(pattern)) kept_in_fp32_.emplace(names[name]);
  }

  DisjointSets together(names.size());
  for (const UserGroup& group : placement.groups) {
    size_t first = kNone;
    for (const NodePattern& pattern : group.members) {
      for (const size_t name : index.matches(pattern)) {
        if (first == kNone) first = name;
        together.unite(first, name);
        wishes[name].groups.push_back(group_names_.size());
      }
    }
    group_names_.push_back(group.name);
  }
  std::vector<NodeRule> exclusions = placement.exclusions;
  for (size_t i = 0; i < backends.size(); ++i) {
    if (!backends[i]->holds_halves(precision)) continue;
    for (const NodePattern& pattern : placement.kept_in_fp32)
      exclusions.push_back({pattern, backend_names_[i]});
  }
  for (const NodeRule& exclusion : exclusions) {
    const Rule rule = add_rule(exclusion);
    for (const size_t name : index.matches(exclusion.nodes)) add_exclusion(wishes[name], rule);
  }

  std::vector<size_t> pinned_member(names.size(), kNone);
  for (const NodeRule& pin : placement.pins) {
    const Rule rule = add_rule(pin);
    for (const size_t name : index.matches(pin.nodes)) {
      if (!wishes[name].allows(rule.backend)) contradict(rule, in_quotes(names[name]), wishes[name], "");
      if (!wishes[name].pin) wishes[name].pin = rule;
      size_t& first = pinned_member[together.find(name)];
      if (first == kNone) first = name;
    }
  }
  // Groups take their pins here already, so that no fence comes between their members.
  for (size_t name = 0; name < names.size(); ++name) {
    Wish& wish = wishes[name];
    if (const size_t pinned = pinned_member[together.find(name)]; pinned != kNone) {
      const Rule pin = *wishes[pinned].pin;
      if (!wish.allows(pin.backend)) contradict(pin, in_quotes(names[pinned]), wish, in_quotes(names[name]));
      if (!wish.pin) wish.pin = pin;
    }
    if (wish.pin || !wish.exclusions.empty() || !wish.groups.empty()) by_name_.emplace(names[name], wish);
  }
}

Wish Wishes::of(const ir::Node& node) const {
  Wish all;
  if (!name_nodes() || ir::belongs_to_runtime(node.op())) return all;
  for (const ir::SourceNode& source : node.origin.sources()) {
    const auto found = by_name_.find(source.name);
    if (found == by_name_.end()) continue;
    const Wish& wish = found->second;
    if (!all.pin) all.pin = wish.pin;
    for (const Rule rule : wish.exclusions) add_exclusion(all, rule);
    all.groups.insert(all.groups.end(), wish.groups.begin(), wish.groups.end());
  }
  if (all.pin) all.exclusions.clear();
  return all;
}

ir::Origin Wishes::placed_among(const ir::Origin& origin) const {
  ir::Origin placed;
  for (const ir::SourceNode& source : origin.sources()) {
    const auto found = by_name_.find(source.name);
    if (found != by_name_.end() ? found->second.groups.empty() : kept_in_fp32_.contains(source.name))
      placed = placed.merged(ir::Origin(source));
  }
  return placed;
}

bool Wishes::keeps_fp32(const ir::Origin& origin) const {
  return !kept_in_fp32_.empty() && std::ranges::any_of(origin.sources(), [&](const ir::SourceNode& source) {
    return kept_in_fp32_.contains(source.name);
  });
}

void Wishes::contradict(Rule pin, std::string_view pinned, const Wish& wish, std::string_view other) const {
  const Rule rival = wish.pin ? *wish.pin : *wish.exclusion_from(pin.backend);
  fail(ErrorCode::invalid_argument, place(pin), ": ", pinned, " is pinned to ", backend_names_[pin.backend],
       ", but ", other.empty() ? "it" : cat(other, ", which is in one group with it,"),
       wish.pin ? " is pinned to " : " is excluded from ", backend_names_[rival.backend], " (", place(rival),
       "); drop one of the two rules");
}

Rule Wishes::add_rule(const NodeRule& rule) {
  const auto backend = std::ranges::find(backend_names_, rule.backend);
  if (backend == backend_names_.end()) {
    fail(ErrorCode::invalid_argument, rule.nodes.place, ": ", in_quotes(rule.backend),
         " is not among the back ends in use, which are ", join(backend_names_, ", "));
  }
  places_.push_back(rule.nodes.place);
  return {.backend = static_cast<size_t>(backend - backend_names_.begin()), .id = places_.size() - 1};
}

}  // namespace sprat::partition
