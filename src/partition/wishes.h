// A Placement, checked against a model's nodes and the back ends.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "backend/backend.h"
#include "partition/placement.h"

namespace sprat::partition {

/// A pin or an exclusion.
struct Rule {
  size_t backend = 0;
  /// For Wishes::place.
  size_t id = 0;
};

/// What the user asks of one node.
struct Wish {
  std::optional<Rule> pin;
  /// Ascending by back end, and at most one for each.
  std::vector<Rule> exclusions;
  /// Positions in Placement::groups.
  std::vector<size_t> groups;

  const Rule* exclusion_from(size_t backend) const;
  bool allows(size_t backend) const { return pin ? pin->backend == backend : !exclusion_from(backend); }
};

class Wishes {
 public:
  /// The user has none.
  Wishes() = default;
  /// `node_names` are those of the source models of all methods, with the nodes that were folded away.
  /// Throws invalid_argument, with the pattern's place, for a pattern that matches no node, a back end that
  /// is not among `backends`, and rules that contradict each other.
  Wishes(const Placement& placement, std::span<const std::string> node_names, backend::Backends backends,
         backend::Precision precision = backend::Precision::fp32);

  bool name_nodes() const { return !by_name_.empty(); }
  bool has_rules() const { return !places_.empty(); }
  bool keep_small_parts() const { return keep_small_parts_; }
  size_t group_count() const { return group_names_.size(); }
  const std::string& group_name(size_t group) const { return group_names_[group]; }
  const std::string& place(Rule rule) const { return places_[rule.id]; }

  /// A node that stands for several has the groups and exclusions of them all. Fences keep apart all that
  /// are placed differently but moves of data and twins that read only constants; there the first source with
  /// a pin decides, over the other pins and the exclusions. Nothing is asked of the runtime's own nodes.
  Wish of(const ir::Node& node) const;

  /// Those of the sources that have a pin or an exclusion or are kept in fp32, and are in no group.
  ir::Origin placed_among(const ir::Origin& origin) const;

  /// Whether the user said so of any of its sources.
  bool keeps_fp32(const ir::Origin& origin) const;

  /// Throws invalid_argument, with both places, for a wish that does not allow `pin`. `pinned` names the node
  /// with the pin; `other` names the one of its group with the wish, and is empty if they are the same.
  [[noreturn]] void contradict(Rule pin, std::string_view pinned, const Wish& wish,
                               std::string_view other) const;

 private:
  Rule add_rule(const NodeRule& rule);

  std::unordered_map<std::string, Wish> by_name_;
  std::unordered_set<std::string> kept_in_fp32_;
  std::vector<std::string> backend_names_;
  std::vector<std::string> group_names_;
  std::vector<std::string> places_;
  bool keep_small_parts_ = false;
};

}  // namespace sprat::partition
