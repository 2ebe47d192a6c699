#include "passes/rank/transpose_steps.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "passes/permutation.h"
#include "passes/rank/grouping.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// A transpose of whole runs of axes.
struct BlockMove {
  Grouping blocks;
  Ints order;
  /// How many axes it puts right behind the one that they follow in the end, so that the two become one.
  int64_t joins = 0;

  /// Of equal moves the better one leaves the innermost block in place, and so copies whole rows.
  auto merit() const { return std::tuple(joins, !order.empty() && order.back() + 1 == std::ssize(order)); }
};

/// The order of the blocks with the most joins. `places` has the final place of each axis.
BlockMove best_order(Grouping blocks, const Ints& places) {
  const int64_t count = blocks.size();
  const auto first_place = [&](int64_t block) { return places[blocks.starts[block]]; };
  Ints next(count, -1);
  std::vector<bool> follows(count);
  for (int64_t a = 0; a < count; ++a) {
    for (int64_t b = 0; b < count; ++b) {
      if (a == b || places[blocks.starts[a + 1] - 1] + 1 != first_place(b)) continue;
      next[a] = b;
      follows[b] = true;
    }
  }
  // Blocks that follow none come first. What is then left are rings, which may be opened anywhere.
  Ints heads = identity_order(count);
  std::ranges::sort(
      heads, {}, [&](int64_t block) { return std::pair<bool, int64_t>(follows[block], first_place(block)); });
  BlockMove move;
  std::vector<bool> placed(count);
  for (const int64_t head : heads) {
    for (int64_t block = head; block >= 0 && !placed[block]; block = next[block]) {
      placed[block] = true;
      move.order.push_back(block);
      move.joins += block != head ? 1 : 0;
    }
  }
  move.blocks = std::move(blocks);
  return move;
}

/// Tries every way to cut the axes into `limit` blocks: at most 462 for 12 axes.
BlockMove best_move(const Ints& perm, int64_t limit) {
  const int64_t rank = std::ssize(perm);
  const Ints places = inverse(perm);
  BlockMove best;
  for (uint32_t cuts = 0; cuts < 1U << (rank - 1); ++cuts) {
    if (std::popcount(cuts) != limit - 1) continue;
    Grouping blocks{{0}};
    for (int64_t axis = 1; axis <= rank; ++axis) {
      if (axis == rank || (cuts >> (axis - 1) & 1U) != 0) blocks.starts.push_back(axis);
    }
    BlockMove move = best_order(std::move(blocks), places);
    if (move.merit() > best.merit()) best = std::move(move);
  }
  return best;
}

}  // namespace

std::vector<LayoutPlan> transpose_steps(const AxisMap& map, int64_t limit) {
  std::vector<LayoutPlan> steps;
  if (!map.moves_data()) return steps;
  LayoutPlan rest = map.lowest_plan();
  while (std::ssize(rest.perm) > limit) {
    const BlockMove move = best_move(rest.perm, limit);
    ensure(move.joins > 0, "no step brings a transpose nearer to its end");
    const Shape blocks = move.blocks.merged(rest.before);
    steps.push_back({blocks, move.order, permute(blocks, move.order)});

    Ints moved;
    for (const int64_t block : move.order) {
      for (int64_t axis = move.blocks.starts[block]; axis < move.blocks.starts[block + 1]; ++axis) {
        moved.push_back(axis);
      }
    }
    AxisMap remaining(permute(rest.before, moved));
    ensure(remaining.transpose(permute(inverse(moved), rest.perm)), "a first transpose was refused");
    rest = remaining.lowest_plan();
  }
  steps.push_back(std::move(rest));
  return steps;
}

}  // namespace sprat::passes
