#include "passes/rank/chains.h"

#include <algorithm>

#include "passes/axis_map.h"
#include "passes/match.h"
#include "passes/rank/conversion.h"

namespace sprat::passes {

using namespace ir;

bool exceeds_rank(const Node* node, int64_t limit) {
  const auto is_high = [&](const Value* value) { return value->rank() > limit; };
  return std::ranges::any_of(node->inputs(), is_high) || std::ranges::any_of(node->outputs(), is_high);
}

std::optional<int64_t> picked_axis(const Value* value) {
  for (int64_t axis = 0; axis < value->rank(); ++axis) {
    const auto picks = [&](const Use& use) {
      return use.node != nullptr && use.node->op() == Op::slice && use.node->output()->shape()[axis] == 1;
    };
    if (value->shape()[axis] != 1 && std::ranges::all_of(value->uses(), picks)) return axis;
  }
  return std::nullopt;
}

Chains::Chains(const Graph& graph, int64_t limit) : entries_(graph.value_id_limit()) {
  std::vector<Node*> links = graph.nodes();
  std::erase_if(links, [](const Node* node) {
    return !is_layout(node) && node->op() != Op::slice && !is_conversion(node);
  });
  for (const Node* node : links) {
    const Value* x = node->input(0);
    const int64_t root = entries_[x->id()].root >= 0 ? entries_[x->id()].root : node->output()->id();
    entries_[node->output()->id()].root = root;
    // A gather may drop an axis, and then leaves a view of legal rank.
    const Node* gather = made_by(x, Op::gather);
    entries_[root].is_high |= exceeds_rank(node, limit) || (gather != nullptr && exceeds_rank(gather, limit));
  }

  for (auto node = links.rbegin(); node != links.rend(); ++node) {
    const Value* value = (*node)->output();
    Entry& entry = entries_[value->id()];
    for (const Use& use : value->uses()) {
      if (use.node == nullptr || use.index != 0 || !contains(use.node)) {
        entry.share += 1;
        ++entry.plain_readers;
      } else if (use.node->op() == Op::slice) {
        entry.share +=
            typical_count(use.node->output()->shape()) / std::max(typical_count(value->shape()), 1.0);
        entry.plain_readers += std::min<int64_t>(entries_[use.node->output()->id()].plain_readers, 1);
      } else {
        const Entry& next = entries_[use.node->output()->id()];
        entry.share += std::min(next.share, 1.0);
        entry.plain_readers += use.node->op() == Op::transpose ? 0 : std::min<int64_t>(next.plain_readers, 1);
      }
    }
  }
}

bool Chains::contains(const Node* node) const {
  if (node->outputs().size() != 1) return false;
  const int64_t root = entries_[node->output()->id()].root;
  return root >= 0 && entries_[root].is_high;
}

bool Chains::is_read_in_parts(const Value* value) const {
  constexpr double kWhole = 1 + 1e-9;  // Three thirds may round up.
  return entries_[value->id()].share <= kWhole;
}

}  // namespace sprat::passes
