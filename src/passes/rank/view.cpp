#include "passes/rank/view.h"

#include <algorithm>
#include <span>

#include "passes/permutation.h"
#include "passes/rank/transpose_steps.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// For a map that moves no data yet, which takes any transpose.
AxisMap first_transposed(AxisMap map, const Ints& perm) {
  ensure(map.transpose(perm), "a first transpose was refused");
  return map;
}

/// The map with one more transpose, unless the two take fewer steps apart.
std::optional<AxisMap> composed(const AxisMap& map, const Ints& perm, int64_t limit) {
  AxisMap both = map;
  if (!both.transpose(perm)) return std::nullopt;
  const int64_t rank = std::ssize(both.lowest_plan().perm);
  if (rank <= limit || !map.moves_data()) return both;
  if (rank > kMaxRank) return std::nullopt;
  const auto steps = [&](const AxisMap& part) { return transpose_steps(part, limit).size(); };
  if (steps(both) > steps(map) + steps(first_transposed(AxisMap(map.shape()), perm))) return std::nullopt;
  return both;
}

/// The conversion as it would be in front of the map, if its axis is in one piece there.
std::optional<Conversion> in_front_of(const AxisMap& map, Conversion conversion) {
  if (!conversion.along) return conversion;
  const auto unfolding =
      map.unfold({conversion.along->outer, conversion.along->size, conversion.along->inner});
  const auto axis = unfolding ? unfolding->source_axis(1) : std::nullopt;
  if (!axis) return std::nullopt;
  conversion.along = AxisSpan::of(unfolding->source, *axis);
  return conversion;
}

std::optional<LiftedView> try_to_lift(const View& view, const Ints& axes) {
  const auto unfolding = view.map.unfold(view.shape());
  if (!unfolding) return std::nullopt;
  LiftedView lifted{.source = View(view.base, unfolding->source), .perm = unfolding->perm};
  (view.map.moves_data() ? lifted.origin : lifted.source.origin) = view.origin;
  for (const int64_t axis : axes) {
    const auto place = unfolding->source_axis(axis);
    if (!place) return std::nullopt;
    lifted.axes.push_back(*place);
  }
  if (view.dequantize) {
    lifted.source.dequantize = in_front_of(view.map, *view.dequantize);
    if (!lifted.source.dequantize) return std::nullopt;
  }
  return lifted;
}

}  // namespace

View LiftedView::restored(View changed, const Shape& shape) const {
  changed.map = first_transposed(std::move(changed.map), perm);
  changed.map.reshape(shape);
  changed.origin = changed.origin.merged(origin);
  return changed;
}

int64_t ViewBuilder::step_limit() const { return std::max(limit_, kLeastStepRank); }

Builder ViewBuilder::builder_for(const View& view) const {
  return {graph(), before_, view.origin.empty() ? origin() : view.origin};
}

/// The base after its transposes, which end in `shape` where that takes no reshape.
Value* ViewBuilder::moved(const View& view, const Shape& shape) const {
  Builder builder = builder_for(view);
  Value* x = view.base;
  const std::vector<LayoutPlan> steps = transpose_steps(view.map, step_limit());
  for (const LayoutPlan& step : steps) {
    AxisMap map(x->shape());
    map.reshape(step.before);
    map = first_transposed(std::move(map), step.perm);
    if (&step == &steps.back()) map.reshape(shape);
    const LayoutPlan plan = map.plan(limit_);
    x = builder.transpose(reshaped(builder, x, plan.before), plan.perm);
  }
  return x;
}

Value* ViewBuilder::realize(const View& view, const Shape& shape) {
  Builder builder = builder_for(view);
  Value* x = moved(view, shape);
  if (view.dequantize) x = convert(builder, x, *view.dequantize, shape);
  return reshaped(builder, x, shape);
}

View ViewBuilder::settled(View view) {
  if (!view.map.moves_data()) return view;
  view.base = moved(view, view.shape());
  view.map = AxisMap(view.shape());
  view.origin = {};
  return view;
}

View ViewBuilder::settled_but_for(View view, int64_t axis) {
  const auto unfolding = view.map.unfold(view.shape());
  const auto kept = unfolding ? unfolding->source_axis(axis) : std::nullopt;
  if (!kept) return view;
  // It goes wherever its neighbour in the source goes.
  for (const int64_t neighbour : {*kept + 1, *kept - 1}) {
    Ints order = unfolding->perm;
    std::erase(order, *kept);
    const auto place = std::ranges::find(order, neighbour);
    if (place == order.end()) continue;
    order.insert(neighbour > *kept ? place : place + 1, *kept);
    View most = view;
    most.map = first_transposed(AxisMap(unfolding->source), order);
    if (transpose_steps(most.map, step_limit()).size() != 1) continue;
    most = settled(std::move(most));
    most.map = first_transposed(std::move(most.map), permute(inverse(order), unfolding->perm));
    most.map.reshape(view.shape());
    return most;
  }
  return view;
}

View ViewBuilder::transposed(View view, const Ints& perm) {
  if (view.dequantize && view.dequantize->along && !view.dequantize->along->axis_in(view.shape())) {
    view = dequantized(std::move(view));
  }
  std::optional<AxisMap> map = composed(view.map, perm, step_limit());
  if (!map) {
    view = settled(std::move(view));
    map = first_transposed(view.map, perm);
  }
  if (view.dequantize && view.dequantize->along) {
    std::optional<AxisSpan>& along = view.dequantize->along;
    along = AxisSpan::of(map->shape(), inverse(perm)[*along->axis_in(view.shape())]);
  }
  view.map = std::move(*map);
  return view;
}

/// Converts the base, so that the map can still merge with what follows.
View ViewBuilder::applied(View view, Conversion conversion) {
  if (auto earlier = in_front_of(view.map, conversion)) {
    conversion = std::move(*earlier);
  } else {
    view = settled(std::move(view));
  }
  Shape shape = view.base->shape();
  // An operator that had to keep its rank keeps the node that quantises its result, too.
  const bool ends_operator =
      conversion.op == Op::quantize && view.base->producer() != nullptr && shape == view.shape();
  if (!ends_operator) shape = fitted(shape, limit_);
  Builder builder(graph(), before_, conversion.origin);
  view.base = convert(builder, view.base, conversion, shape);
  return view;
}

View ViewBuilder::dequantized(View view) {
  std::optional<Conversion> waiting = std::exchange(view.dequantize, std::nullopt);
  return waiting ? applied(std::move(view), std::move(*waiting)) : view;
}

View ViewBuilder::converted(View view, Conversion conversion) {
  view = dequantized(std::move(view));
  if (conversion.op == Op::quantize) return applied(std::move(view), std::move(conversion));
  view.dequantize = std::move(conversion);
  return view;
}

LiftedView ViewBuilder::lifted(View view, const Ints& axes) {
  if (auto result = try_to_lift(view, axes)) return std::move(*result);
  return *try_to_lift(settled(std::move(view)), axes);
}

Grouping ViewBuilder::group(Seams seams, const View& lead) const {
  for (const int64_t axis : spared_) {
    // Its own seam, and that of the next axis which is not idle.
    int64_t found = 0;
    for (int64_t next = axis; next < std::ssize(seams) && found < 2; ++next) {
      if (seams[next] != Seam::idle || next == axis) ++found;
      if (seams[next] == Seam::loose) seams[next] = Seam::reluctant;
    }
  }
  const int64_t behind = lead.rank() - std::ssize(seams);
  const int64_t present = lead.base->rank();
  if (!lead.map.moves_data() && present <= limit_ && present > behind) {
    const auto wanted = std::span(lead.base->shape()).first(present - behind);
    if (auto grouping = group_into(seams, lead.shape(), wanted)) return std::move(*grouping);
  }
  return group_axes(seams, limit_ - behind);
}

}  // namespace sprat::passes
