// Slices, broadcasts, pads and reductions in a lower rank.
#include <algorithm>
#include <functional>

#include "passes/permutation.h"
#include "passes/rank/lowering.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Which axes a step works on.
using AxisFlags = std::vector<bool>;

struct StepwiseWork {
  /// The axes that it changes, and the shape that results.
  Ints axes;
  Shape result;
  /// For two neighbours, of which the step works on one or both.
  std::function<bool(int64_t, int64_t, const AxisFlags&)> may_merge;
  /// Adds the step for `x`, which is `from` grouped, to give `to` grouped.
  std::function<Value*(Value* x, const Shape& from, const Shape& to, const Grouping&, const AxisFlags&)> add;
};

AxisFlags flags_of(const Ints& axes, int64_t rank) {
  AxisFlags flags(rank);
  for (const int64_t axis : axes) flags[axis] = true;
  return flags;
}

Seams step_seams(const StepwiseWork& work, const Shape& shape, const AxisFlags& active) {
  return find_seams(
      std::ssize(shape), [&](int64_t axis) { return shape[axis] == 1 && !active[axis]; },
      [&](int64_t a, int64_t b) { return (!active[a] && !active[b]) || work.may_merge(a, b, active); });
}

/// Each step takes as many of the last axes as fit; one alone always does.
View in_steps(ViewBuilder& builder, View x, const StepwiseWork& work) {
  for (Ints left = work.axes; !left.empty();) {
    const Shape from = x.shape();
    AxisFlags active = flags_of(left, x.rank());
    size_t deferred = 0;
    while (fewest_groups(step_seams(work, from, active)) > builder.step_limit())
      active[left[deferred++]] = false;
    left.resize(deferred);

    Shape to = from;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (active[axis]) to[axis] = work.result[axis];
    }
    const Grouping grouping = builder.group(step_seams(work, from, active), x);
    x = View(work.add(builder.realize(x, grouping.merged(from)), from, to, grouping, active), to);
  }
  return x;
}

/// `counts` on the active axes, and 0 on the others.
Shape only_on(const AxisFlags& active, Shape counts) {
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (!active[axis]) counts[axis] = 0;
  }
  return counts;
}

/// Whether reducing in steps changes no more than the rounding of wide floats.
bool reduces_in_steps(ReduceKind kind, DType dtype) {
  if (kind == ReduceKind::min || kind == ReduceKind::max) return true;
  return is_float(dtype) ? size_of(dtype) >= 4 : kind != ReduceKind::mean;
}

}  // namespace

Ints with_axes_last(const Ints& axes, int64_t rank) {
  Ints order = identity_order(rank);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

View lower_slice(ViewBuilder& builder, const View& x, const SliceAttrs& attrs) {
  Ints sliced;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = attrs.sizes[axis];
    if (size != x.shape()[axis] || (attrs.steps[axis] < 0 && size != 1)) sliced.push_back(axis);
  }
  if (sliced.empty()) return x;

  const LiftedView lifted = builder.lifted(x, sliced);
  StepwiseWork work{.axes = lifted.axes, .result = lifted.source.shape()};
  Shape starts(work.result.size(), 0);
  Ints steps(work.result.size(), 1);
  for (size_t index = 0; index < sliced.size(); ++index) {
    const int64_t axis = lifted.axes[index];
    starts[axis] = attrs.starts[sliced[index]];
    work.result[axis] = attrs.sizes[sliced[index]];
    if (work.result[axis] != 1) steps[axis] = attrs.steps[sliced[index]];
  }
  // One index merges with anything behind it, and a run of indices with whole axes.
  work.may_merge = [&](int64_t a, int64_t b, const AxisFlags& active) {
    return active[a] && (work.result[a] == 1 || (steps[a] == 1 && !active[b]));
  };
  work.add = [&](Value* value, const Shape& from, const Shape& to, const Grouping& grouping,
                 const AxisFlags& active) {
    SliceAttrs step{grouping.merged_offsets(from, only_on(active, starts)), grouping.merged(to),
                    Ints(grouping.size(), 1)};
    for (const int64_t axis : work.axes) {
      if (active[axis]) step.steps[grouping.group_of(axis)] *= steps[axis];
    }
    return builder.add(Op::slice, {value}, std::move(step));
  };
  return lifted.restored(in_steps(builder, lifted.source, work), attrs.sizes);
}

View lower_broadcast(ViewBuilder& builder, View x, const Shape& shape) {
  if (x.rank() == 0) x.map.reshape(Shape(shape.size(), 1));
  const Shape small = x.shape();
  StepwiseWork work{.result = shape};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (small[axis] != shape[axis]) work.axes.push_back(axis);
  }
  // A symbolic size may or may not be 1, so its axis stays alone.
  work.may_merge = [&](int64_t a, int64_t b, const AxisFlags& active) {
    return active[a] && active[b] && small[a] == 1 && small[b] == 1;
  };
  work.add = [&](Value* value, const Shape&, const Shape& to, const Grouping& grouping, const AxisFlags&) {
    return builder.broadcast(value, grouping.merged(to));
  };
  return in_steps(builder, std::move(x), work);
}

View lower_pad(ViewBuilder& builder, const Node* node, Views operands) {
  const auto& attrs = node->attrs<PadAttrs>();
  StepwiseWork work{.result = operands[0].shape()};
  for (int64_t axis = 0; axis < operands[0].rank(); ++axis) {
    if (attrs.before[axis] == 0 && attrs.after[axis] == 0) continue;
    work.axes.push_back(axis);
    work.result[axis] = work.result[axis] + attrs.before[axis] + attrs.after[axis];
  }
  work.may_merge = [&](int64_t, int64_t b, const AxisFlags& active) {
    return attrs.mode == PadMode::constant && !active[b];
  };
  Value* fill = builder.realize(operands[1], {});
  work.add = [&](Value* value, const Shape& from, const Shape&, const Grouping& grouping,
                 const AxisFlags& active) {
    return builder.add(Op::pad, {value, fill},
                       PadAttrs{grouping.merged_offsets(from, only_on(active, attrs.before)),
                                grouping.merged_offsets(from, only_on(active, attrs.after)), attrs.mode});
  };
  return in_steps(builder, operands[0], work);
}

View lower_reduce(ViewBuilder& builder, const Node* node, View x) {
  const auto& attrs = node->attrs<ReduceAttrs>();
  const int64_t rank = x.rank();
  StepwiseWork work{.axes = attrs.axes, .result = Shape(rank, 1)};
  std::erase_if(work.axes, [&](int64_t axis) { return x.shape()[axis] == 1; });
  work.may_merge = [](int64_t a, int64_t b, const AxisFlags& active) { return active[a] && active[b]; };
  work.add = [&](Value* value, const Shape&, const Shape&, const Grouping& grouping,
                 const AxisFlags& active) {
    Ints groups;
    for (const int64_t axis : work.axes) {
      const int64_t group = grouping.group_of(axis);
      if (active[axis] && (groups.empty() || groups.back() != group)) groups.push_back(group);
    }
    return builder.reduce(value, attrs.kind, std::move(groups));
  };

  // A quantised reduction has no scale for a result in between.
  const bool needs_one_step = x.dequantize || !reduces_in_steps(attrs.kind, node->output()->dtype());
  if (needs_one_step &&
      fewest_groups(step_seams(work, x.shape(), flags_of(work.axes, rank))) > builder.step_limit()) {
    x = builder.transposed(std::move(x), with_axes_last(work.axes, rank));
    const Ints all = identity_order(rank);
    work.axes.assign(all.end() - std::ssize(work.axes), all.end());
  }
  return in_steps(builder, std::move(x), work);
}

}  // namespace sprat::passes
