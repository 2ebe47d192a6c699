// What the user and the back ends say of one graph's nodes. A back end is asked late, and only once.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "partition/costs.h"
#include "partition/flow.h"
#include "partition/groups.h"
#include "partition/wishes.h"

namespace sprat::partition {

class Terms {
 public:
  /// `scattered` marks the user's groups that lie in several regions. Throws invalid_argument if the pins in
  /// a group contradict each other.
  Terms(const Flow& flow, backend::Backends backends, const Wishes& wishes,
        const std::vector<bool>& scattered);

  const Flow& flow() const { return flow_; }
  backend::Backends backends() const { return backends_; }
  const Wishes& wishes() const { return wishes_; }

  /// Its own, or that of a member of its group.
  std::optional<Rule> pin(size_t vertex) const;
  /// The user's rule that keeps it off the back end, in words.
  std::optional<std::string> objection(size_t vertex, size_t backend) const;
  std::span<const StatedGroup> users_groups() const { return users_groups_; }

  const Costs& costs() { return costs_ ? *costs_ : costs_.emplace(flow_); }
  std::span<const StatedGroup> own_groups(size_t backend);
  /// For the node alone.
  const std::optional<std::string>& refusal(size_t vertex, size_t backend);

 private:
  struct Answers {
    std::optional<std::vector<StatedGroup>> groups;
    std::vector<bool> asked;
    std::vector<std::optional<std::string>> refusals;
  };

  void spread_pins(size_t backend);

  const Flow& flow_;
  backend::Backends backends_;
  const Wishes& wishes_;
  // One a vertex, or none at all.
  std::vector<Wish> wish_of_;
  std::vector<StatedGroup> users_groups_;
  std::vector<Answers> answers_;
  std::optional<Costs> costs_;
};

}  // namespace sprat::partition
