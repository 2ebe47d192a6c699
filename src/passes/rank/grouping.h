// Merging neighbouring axes until a shape fits a rank.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/dim.h"

namespace sprat::passes {

/// Whether an operator lets an axis merge with the last one before it that is not idle.
enum class Seam : uint8_t {
  idle,  ///< It has size 1 throughout, and may go anywhere.
  loose,
  reluctant,  ///< Loose, but only if nothing else will do.
  fixed,
};
/// One an axis.
using Seams = std::vector<Seam>;

/// `may_merge` gets two axes with only idle ones between them.
Seams find_seams(int64_t rank, const std::function<bool(int64_t)>& is_idle,
                 const std::function<bool(int64_t, int64_t)>& may_merge);

int64_t fewest_groups(const Seams& seams);

/// The axes cut into runs, each of which becomes one axis. An empty run becomes a unit axis.
struct Grouping {
  /// The first axis of each group, then the rank.
  ir::Ints starts;

  int64_t size() const { return std::ssize(starts) - 1; }
  int64_t group_of(int64_t axis) const;
  /// Axes beyond the last group stay as they are.
  ir::Shape merged(std::span<const ir::Dim> shape) const;
  /// For each group, how many elements `counts` steps along the axes of `shape` come to.
  ir::Shape merged_offsets(const ir::Shape& shape, const ir::Shape& counts) const;
};

/// Merges no more than it takes to get down to `limit` groups, or as far as the seams allow.
Grouping group_axes(const Seams& seams, int64_t limit);

/// `shape` with its leading axes merged, down to `limit` axes.
ir::Shape fitted(const ir::Shape& shape, int64_t limit);

/// The grouping that turns `shape` into `wanted`, if loose seams are enough for that.
std::optional<Grouping> group_into(const Seams& seams, const ir::Shape& shape,
                                   std::span<const ir::Dim> wanted);

}  // namespace sprat::passes
