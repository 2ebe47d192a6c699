// Tensors of any rank, held as a value of legal rank and what is still to be done to it.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "ir/builder.h"
#include "passes/axis_map.h"
#include "passes/rank/conversion.h"
#include "passes/rank/grouping.h"

namespace sprat::passes {

struct View {
  /// The elements of `value`, in their order.
  View(ir::Value* value, const ir::Shape& shape) : base(value), map(shape) {}

  const ir::Shape& shape() const { return map.shape(); }
  int64_t rank() const { return std::ssize(shape()); }

  ir::Value* base;
  AxisMap map;
  /// Comes after the map. It waits, so that it ends up right in front of the operator that reads it.
  std::optional<Conversion> dequantize;
  /// The nodes that the map stands for.
  ir::Origin origin;
};

/// A view taken apart at its transpose, so that slices can go in front of that.
struct LiftedView {
  /// Moves no data.
  View source;
  /// Where the axes that were asked for lie in the source.
  ir::Ints axes;
  ir::Ints perm;
  ir::Origin origin;

  /// The transpose again, on what became of the source.
  View restored(View changed, const ir::Shape& shape) const;
};

/// Adds the nodes that views stand for, none of them above a rank.
class ViewBuilder : public ir::Builder {
 public:
  /// Inserts in front of `before`, or appends if that is null.
  ViewBuilder(ir::Graph& graph, ir::Node* before, ir::Origin origin, int64_t limit)
      : Builder(graph, before, std::move(origin)), before_(before), limit_(limit) {}

  /// The limit, or the least rank in which steps can do everything if that is more.
  int64_t step_limit() const;

  /// The view's elements as a value of that shape.
  ir::Value* realize(const View& view, const ir::Shape& shape);

  View transposed(View view, const ir::Ints& perm);
  View converted(View view, Conversion conversion);
  /// Does the view's transposes now.
  View settled(View view);
  /// Does in one step all of the view's transposes but the move of `axis`, which costs nothing to a reader
  /// that picks one index on it. Gives the view as it is if one step is not enough.
  View settled_but_for(View view, int64_t axis);
  /// Does the view's dequantising now.
  View dequantized(View view);
  /// Settles the view first if one of `axes` is in pieces in its base.
  LiftedView lifted(View view, const ir::Ints& axes);

  /// Later groupings merge this axis last, because a scale lies along it.
  void spare(int64_t axis) { spared_.push_back(axis); }
  /// A grouping that fits the limit, with the axes of `lead` that have no seam behind it. If it can be, it is
  /// the shape that `lead` has already, so that neighbouring operators agree.
  Grouping group(Seams seams, const View& lead) const;

 private:
  ir::Builder builder_for(const View& view) const;
  ir::Value* moved(const View& view, const ir::Shape& shape) const;
  View applied(View view, Conversion conversion);

  ir::Node* before_;
  int64_t limit_;
  ir::Ints spared_;
};

}  // namespace sprat::passes
