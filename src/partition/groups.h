// Groups of vertices, the user's and the back ends', and how reports speak of them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "partition/flow.h"
#include "partition/untangle.h"

namespace sprat::partition {

struct StatedGroup {
  /// Never empty.
  std::vector<size_t> members;
  /// Null for a back end's own.
  const std::string* users_name = nullptr;
  /// A user's group with members in other regions too.
  bool scattered = false;
  /// A back end's verdict on its own.
  std::optional<std::string> refusal;
};

/// Stated groups that overlap.
struct MergedGroup {
  /// Ascending.
  std::vector<size_t> members;
  std::vector<const StatedGroup*> stated;

  bool is_users() const;
};

/// In the order of their first members.
std::vector<MergedGroup> merge_groups(size_t vertex_count, std::span<const StatedGroup* const> groups);

/// The user's names for it, or else its first node.
std::string name_of(const MergedGroup& group, const Flow& flow);
/// The same for use in a sentence: `the group "attention"`.
std::string title_of(const MergedGroup& group, const Flow& flow);
/// Why the group broke, with its path by the model's names.
std::string cause_of(const Break& broken, const Flow& flow);

}  // namespace sprat::partition
