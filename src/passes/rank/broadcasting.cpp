// Elementwise operators, products and norms in a lower rank.
#include <algorithm>
#include <limits>

#include "passes/permutation.h"
#include "passes/rank/lowering.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// The axes along which a node's operands broadcast.
struct BroadcastAxes {
  Shape full;
  /// Each operand's sizes on them.
  std::vector<Shape> operands;
  /// Axes of different kinds never merge.
  Ints kinds;
  /// An axis that stays even if its size is 1.
  int64_t anchor = -1;
  /// No operand can be broadcast along the last axis.
  bool last_is_rigid = false;

  /// Whether the operand is known to be whole on both axes, or to be broadcast on both.
  bool is_alike(const Shape& sizes, int64_t a, int64_t b) const {
    const auto is_whole = [&](int64_t axis) { return sizes[axis] == full[axis]; };
    return is_whole(a) ? is_whole(b) : !is_whole(b) && sizes[a] == 1 && sizes[b] == 1;
  }

  Seams seams() const {
    const auto is_idle = [&](int64_t axis) {
      return axis != anchor &&
             std::ranges::all_of(operands, [&](const Shape& sizes) { return sizes[axis] == 1; });
    };
    return find_seams(std::ssize(full), is_idle, [&](int64_t a, int64_t b) {
      return kinds[a] == kinds[b] &&
             std::ranges::all_of(operands, [&](const Shape& sizes) { return is_alike(sizes, a, b); });
    });
  }
};

BroadcastAxes broadcast_axes(std::vector<Shape> operands) {
  BroadcastAxes axes{.full = operands[0], .kinds = Ints(operands[0].size())};
  for (const Shape& sizes : operands) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      axes.full[axis] = broadcast(axes.full[axis], sizes[axis]);
  }
  axes.operands = std::move(operands);
  return axes;
}

/// Where the patterns alternate too often, lets operands grow, by the fewest elements first.
void grow_to_fit(BroadcastAxes& axes, int64_t limit) {
  const int64_t rank = std::ssize(axes.full);
  while (fewest_groups(axes.seams()) > limit) {
    const Seams seams = axes.seams();
    Ints leaders = identity_order(rank);
    std::erase_if(leaders, [&](int64_t axis) { return seams[axis] != Seam::fixed; });
    if (!axes.last_is_rigid) leaders.push_back(rank);

    std::vector<Shape> best;
    double least = std::numeric_limits<double>::infinity();
    for (size_t group = 0; group + 2 < leaders.size(); ++group) {
      const int64_t a = leaders[group];
      const int64_t b = leaders[group + 1];
      if (axes.kinds[a] != axes.kinds[b]) continue;
      std::vector<Shape> grown = axes.operands;
      double cost = 0;
      for (Shape& sizes : grown) {
        if (axes.is_alike(sizes, a, b)) continue;
        std::copy(axes.full.begin() + a, axes.full.begin() + leaders[group + 2], sizes.begin() + a);
        cost += typical_count(sizes);
      }
      if (cost < least) {
        least = cost;
        best = std::move(grown);
      }
    }
    ensure(!best.empty(), "no two groups of axes can be merged");
    axes.operands = std::move(best);
  }
}

/// Broadcasts the integers of a quantised operand, so that its dequantize node stays next to the operator.
View grown_to(ViewBuilder& builder, View x, const Shape& shape) {
  if (x.shape() == shape) return x;
  std::optional<Conversion> waiting = std::exchange(x.dequantize, std::nullopt);
  if (waiting && waiting->along) {
    const auto axis = waiting->along->axis_in(x.shape());
    if (axis && shape[*axis] == waiting->along->size) {
      waiting->along = AxisSpan::of(shape, *axis);
    } else {
      std::swap(x.dequantize, waiting);
    }
  }
  x = lower_broadcast(builder, std::move(x), shape);
  x.dequantize = std::move(waiting);
  return x;
}

struct GroupedOperands {
  Grouping grouping;
  std::vector<Value*> values;
};

/// `axes` has an entry for each operand that is not a scalar.
GroupedOperands group_operands(ViewBuilder& builder, Views operands, BroadcastAxes axes) {
  grow_to_fit(axes, builder.step_limit());
  std::vector<View> grown;
  auto sizes = axes.operands.begin();
  for (const View& operand : operands) {
    grown.push_back(operand.rank() == 0 ? operand : grown_to(builder, operand, *sizes++));
  }
  const auto lead = std::ranges::max_element(
      grown, {}, [](const View& x) { return std::pair(x.rank(), typical_count(x.shape())); });
  GroupedOperands result{builder.group(axes.seams(), *lead)};
  for (const View& x : grown) {
    result.values.push_back(builder.realize(x, x.rank() == 0 ? Shape() : result.grouping.merged(x.shape())));
  }
  return result;
}

std::vector<Shape> shapes_of_tensors(Views operands) {
  std::vector<Shape> shapes;
  for (const View& operand : operands) {
    if (operand.rank() > 0) shapes.push_back(operand.shape());
  }
  return shapes;
}

BroadcastAxes normalized_axes(Views operands, const Ints& reduced) {
  BroadcastAxes axes = broadcast_axes(shapes_of_tensors(operands));
  axes.full = operands[0].shape();
  for (const int64_t axis : reduced) {
    axes.kinds[axis] = 1;
    if (axes.anchor < 0 || axes.full[axis] != 1) axes.anchor = axis;
  }
  return axes;
}

/// Whether the operand has the rows of a product's first one, as zero points and masks may.
bool has_product_rows(Op op, size_t index) { return index == 0 || index == (op == Op::attention ? 3 : 2); }

}  // namespace

View lower_elementwise(ViewBuilder& builder, const Node* node, Views operands) {
  GroupedOperands grouped = group_operands(builder, operands, broadcast_axes(shapes_of_tensors(operands)));
  return {builder.add(node->op(), std::move(grouped.values), node->attributes()), node->output()->shape()};
}

View lower_normalize(ViewBuilder& builder, const Node* node, Views operands) {
  NormalizeAttrs attrs = node->attrs<NormalizeAttrs>();
  const int64_t rank = operands[0].rank();
  std::vector<View> views(operands.begin(), operands.end());
  BroadcastAxes axes = normalized_axes(views, attrs.axes);

  // Kept and normalised axes that alternate too often are sorted.
  Ints order = identity_order(rank);
  BroadcastAxes all_grown = axes;
  all_grown.operands = {axes.full};
  if (fewest_groups(all_grown.seams()) > builder.step_limit()) {
    const Ints last(order.end() - std::ssize(attrs.axes), order.end());
    order = with_axes_last(attrs.axes, rank);
    for (View& view : views) view = builder.transposed(view, order);
    attrs.axes = last;
  }
  // Where the data has size 1, a symbolic size of the scale is 1 too.
  for (View& view : views) {
    Shape shape = view.shape();
    for (int64_t axis = 0; axis < rank; ++axis) shape[axis] = views[0].shape()[axis] == 1 ? 1 : shape[axis];
    view.map.reshape(std::move(shape));
  }
  axes = normalized_axes(views, attrs.axes);

  GroupedOperands grouped = group_operands(builder, views, axes);
  Ints groups;
  for (const int64_t axis : attrs.axes) {
    const int64_t group = grouped.grouping.group_of(axis);
    const bool counts = axes.full[axis] != 1 || axis == axes.anchor;
    if (counts && (groups.empty() || groups.back() != group)) groups.push_back(group);
  }
  attrs.axes = std::move(groups);
  return builder.transposed({builder.add(Op::normalize, std::move(grouped.values), attrs), axes.full},
                            inverse(order));
}

// The rows are one more axis along which the second operand is broadcast, so they merge with batch axes
// that it shares, such as the queries of one group of heads.
View lower_product(ViewBuilder& builder, const Node* node, Views operands) {
  const int64_t rank = operands[0].rank();
  const int64_t rows = rank - 2;
  std::vector<View> views(operands.begin(), operands.end());
  std::vector<size_t> batched;
  std::vector<Shape> leading;
  for (size_t index = 0; index < views.size(); ++index) {
    if (views[index].rank() != rank) continue;
    Shape shape = views[index].shape();
    if (node->op() == Op::integer_matmul && index >= 2) {
      // A zero point must not outgrow its operand, so a symbolic size that can only be 1 is spelled so.
      for (int64_t axis = 0; axis < rows; ++axis)
        shape[axis] = views[index - 2].shape()[axis] == 1 ? 1 : shape[axis];
      views[index].map.reshape(shape);
    }
    shape.pop_back();
    if (!has_product_rows(node->op(), index)) shape[rows] = 1;
    batched.push_back(index);
    leading.push_back(std::move(shape));
  }
  BroadcastAxes axes = broadcast_axes(std::move(leading));
  axes.full[rows] = views[0].shape()[rows];
  axes.anchor = rows;
  axes.last_is_rigid = true;
  // With a single row, every operand would count as whole on that axis.
  axes.kinds[rows] = axes.full[rows] == 1 ? 1 : 0;
  grow_to_fit(axes, builder.step_limit() - 1);

  for (size_t entry = 0; entry < batched.size(); ++entry) {
    View& view = views[batched[entry]];
    Shape shape = view.shape();
    std::copy_n(axes.operands[entry].begin(), rows, shape.begin());
    view = grown_to(builder, view, shape);
  }
  const Grouping grouping = builder.group(axes.seams(), views[0]);
  std::vector<Value*> values;
  for (size_t index = 0; index < views.size(); ++index) {
    const View& view = views[index];
    values.push_back(
        builder.realize(view, view.rank() == rank ? grouping.merged(view.shape()) : view.shape()));
  }
  return {builder.add(node->op(), std::move(values), node->attributes()), node->output()->shape()};
}

}  // namespace sprat::passes
