#include "passes/fold_pads.h"

#include <cmath>
#include <optional>

#include "passes/match.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// `attrs` with the pad's amounts added, if it pads only spatial axes.
template <class Attrs>
std::optional<Attrs> with_padding(Attrs attrs, const PadAttrs& pad) {
  const size_t channels = attrs.channels_last ? pad.before.size() - 1 : 1;
  size_t spatial = 0;
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    if (axis == 0 || axis == channels) {
      if (pad.before[axis] != 0 || pad.after[axis] != 0) return std::nullopt;
      continue;
    }
    attrs.before[spatial] = attrs.before[spatial] + pad.before[axis];
    attrs.after[spatial] = attrs.after[spatial] + pad.after[axis];
    ++spatial;
  }
  return attrs;
}

bool has_padding(const PoolAttrs& pool) {
  const Shape none(pool.window.size(), 0);
  return pool.before != none || pool.after != none;
}

bool every_window_meets_data(const PoolAttrs& pool, const Value* x) {
  for (size_t axis = 0; axis < pool.window.size(); ++axis) {
    const Dim& size = x->shape()[axis + (pool.channels_last ? 1 : 2)];
    const int64_t window = pool.window[axis];
    // A window that is longer than both paddings together does not fit unless there is data.
    const bool has_data =
        provably_at_most(1, size) || provably_at_most(pool.before[axis] + pool.after[axis], window - 1);
    if (!has_data || pool.dilations[axis] != 1 || !provably_at_most(pool.before[axis], window - 1) ||
        !provably_at_most(pool.after[axis], window - 1)) {
      return false;
    }
  }
  return true;
}

std::optional<Attributes> padded_pool(const PoolAttrs& pool, const Node* pad, double fill) {
  auto padded = with_padding(pool, pad->attrs<PadAttrs>());
  // Whether ceil_mode adds a window depends on where the data ends.
  if (!padded || pool.ceil_mode || !every_window_meets_data(*padded, pad->input(0))) return std::nullopt;
  if (pool.kind == PoolKind::max) {
    const bool never_wins = fill == -INFINITY || (fill <= 0 && is_never_negative(pad->input(0)));
    return never_wins ? padded : std::nullopt;
  }
  // The pad's zeros count in the divisor, so the pool's own must too.
  if (fill != 0 || (has_padding(pool) && !pool.count_padding)) return std::nullopt;
  padded->count_padding = true;
  return padded;
}

Value* fold_pad(Builder& builder, const Node* node) {
  if (node->op() != Op::conv && node->op() != Op::pool) return nullptr;
  const Node* pad = made_by(node->input(0), Op::pad);
  if (pad == nullptr || pad->attrs<PadAttrs>().mode != PadMode::constant) return nullptr;
  const auto fill = scalar_of(pad->input(1));
  if (!fill) return nullptr;

  std::optional<Attributes> attributes;
  if (node->op() == Op::pool) {
    attributes = padded_pool(node->attrs<PoolAttrs>(), pad, *fill);
  } else if (*fill == 0) {
    attributes = with_padding(node->attrs<ConvAttrs>(), pad->attrs<PadAttrs>());
  }
  if (!attributes) return nullptr;
  std::vector<Value*> operands(node->inputs().begin(), node->inputs().end());
  operands[0] = pad->input(0);
  builder.absorb(pad);
  return builder.add(node->op(), operands, *attributes);
}

}  // namespace

bool fold_pads(Graph& graph) { return replace_nodes(graph, fold_pad); }

}  // namespace sprat::passes
