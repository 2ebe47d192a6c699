#include "passes/rank/grouping.h"

#include <algorithm>

namespace sprat::passes {

using namespace ir;

Seams find_seams(int64_t rank, const std::function<bool(int64_t)>& is_idle,
                 const std::function<bool(int64_t, int64_t)>& may_merge) {
  Seams seams(rank, Seam::idle);
  int64_t previous = -1;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (is_idle(axis)) continue;
    seams[axis] = previous >= 0 && may_merge(previous, axis) ? Seam::loose : Seam::fixed;
    previous = axis;
  }
  return seams;
}

int64_t fewest_groups(const Seams& seams) { return std::ranges::count(seams, Seam::fixed); }

int64_t Grouping::group_of(int64_t axis) const {
  return std::ranges::upper_bound(starts, axis) - starts.begin() - 1;
}

Shape Grouping::merged(std::span<const Dim> shape) const {
  Shape result;
  for (int64_t group = 0; group < size(); ++group) {
    result.push_back(element_count(shape.subspan(starts[group], starts[group + 1] - starts[group])));
  }
  result.insert(result.end(), shape.begin() + starts.back(), shape.end());
  return result;
}

Shape Grouping::merged_offsets(const Shape& shape, const Shape& counts) const {
  Shape offsets(size(), 0);
  for (int64_t axis = 0; axis < starts.back(); ++axis) {
    Dim& offset = offsets[group_of(axis)];
    offset = offset * shape[axis] + counts[axis];
  }
  return offsets;
}

Grouping group_axes(const Seams& seams, int64_t limit) {
  const int64_t rank = std::ssize(seams);
  int64_t excess = rank - std::max<int64_t>(limit, 1);
  std::vector<bool> merges(rank);
  // Leading axes go first: they are the batch, and the last ones carry the meaning.
  for (const Seam kind : {Seam::idle, Seam::loose, Seam::reluctant}) {
    for (int64_t axis = 0; axis < rank && excess > 0; ++axis) {
      if (seams[axis] != kind) continue;
      merges[axis] = true;
      --excess;
    }
  }
  Grouping grouping;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!merges[axis]) grouping.starts.push_back(grouping.starts.empty() ? 0 : axis);
  }
  grouping.starts.push_back(rank);
  return grouping;
}

Shape fitted(const Shape& shape, int64_t limit) {
  Seams seams(shape.size(), Seam::loose);
  if (!seams.empty()) seams[0] = Seam::fixed;
  return group_axes(seams, limit).merged(shape);
}

std::optional<Grouping> group_into(const Seams& seams, const Shape& shape, std::span<const Dim> wanted) {
  const int64_t rank = std::ssize(seams);
  Grouping grouping;
  int64_t axis = 0;
  for (const Dim& size : wanted) {
    if (axis == rank) return std::nullopt;
    grouping.starts.push_back(axis);
    if (size == 1 && shape[axis] == 1) ++axis;
    for (Dim product = 1; product != size; product = product * shape[axis++]) {
      if (axis == rank) return std::nullopt;
    }
  }
  if (wanted.empty()) return std::nullopt;
  grouping.starts.push_back(rank);

  int64_t previous_group = -1;
  for (axis = 0; axis < rank; ++axis) {
    if (seams[axis] == Seam::idle) continue;
    const int64_t group = grouping.group_of(axis);
    if (group == previous_group && seams[axis] != Seam::loose) return std::nullopt;
    previous_group = group;
  }
  return grouping;
}

}  // namespace sprat::passes
