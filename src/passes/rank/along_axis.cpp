// Softmax, concatenation, indexing and their like in a lower rank.
#include <algorithm>
#include <span>

#include "passes/rank/lowering.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Calls `use` with the axis among the attributes.
template <class Use>
void with_axis(Attributes& attributes, Use use) {
  std::visit(
      [&](auto& attrs) {
        if constexpr (requires { attrs.axis; }) use(attrs.axis);
      },
      attributes);
}

int64_t singled_out_axis(const Node* node) {
  Attributes attributes = node->attributes();
  int64_t found = 0;
  with_axis(attributes, [&](int64_t axis) { found = axis; });
  return found;
}

Value* add_along(ViewBuilder& builder, const Node* node, std::vector<Value*> operands, int64_t new_axis) {
  Attributes attributes = node->attributes();
  with_axis(attributes, [&](int64_t& axis) { axis = new_axis; });
  return builder.add(node->op(), std::move(operands), std::move(attributes));
}

/// The axis stays alone, and the others merge where `may_follow` lets the second of two.
Seams seams_around(int64_t axis, Views operands, const std::function<bool(int64_t)>& may_follow) {
  const auto is_idle = [&](int64_t other) {
    return other != axis &&
           std::ranges::all_of(operands, [&](const View& x) { return x.shape()[other] == 1; });
  };
  return find_seams(operands[0].rank(), is_idle,
                    [&](int64_t a, int64_t b) { return a != axis && b != axis && may_follow(b); });
}

Seams seams_around(int64_t axis, Views operands) {
  return seams_around(axis, operands, [](int64_t) { return true; });
}

View add_grouped(ViewBuilder& builder, const Node* node, Views operands, const Seams& seams) {
  const Grouping grouping = builder.group(seams, operands[0]);
  std::vector<Value*> values;
  for (const View& operand : operands)
    values.push_back(builder.realize(operand, grouping.merged(operand.shape())));
  return {add_along(builder, node, std::move(values), grouping.group_of(singled_out_axis(node))),
          node->output()->shape()};
}

/// Appends the sizes as one axis, or as none if they come to 1.
void append_merged(Shape& shape, std::span<const Dim> sizes) {
  if (const Dim count = element_count(sizes); count != 1) shape.push_back(count);
}

}  // namespace

View lower_along_axis(ViewBuilder& builder, const Node* node, Views operands) {
  const int64_t axis = singled_out_axis(node);
  Seams seams = seams_around(axis, operands);
  if (node->op() == Op::concat) {
    // Joining whole rows is joining their elements.
    const auto next = std::find(seams.begin() + axis + 1, seams.end(), Seam::fixed);
    if (next != seams.end()) *next = Seam::loose;
  }
  return add_grouped(builder, node, operands, seams);
}

View lower_gather(ViewBuilder& builder, const Node* node, Views operands) {
  const int64_t stated = singled_out_axis(node);
  const Dim count = element_count(operands[1].shape());
  // In front of a transpose, a gather that repeats elements would give it more to move.
  const bool shrinks = provably_at_most(count, operands[0].shape()[stated]);
  const LiftedView lifted = builder.lifted(shrinks ? operands[0] : builder.settled(operands[0]), {stated});
  const View& x = lifted.source;
  const int64_t axis = lifted.axes[0];

  const Grouping grouping = builder.group(seams_around(axis, {&x, 1}), x);
  Value* data = builder.realize(x, grouping.merged(x.shape()));
  Value* indices = builder.realize(operands[1], {count});
  Shape picked = x.shape();
  picked[axis] = count;
  return lifted.restored({add_along(builder, node, {data, indices}, grouping.group_of(axis)), picked},
                         node->output()->shape());
}

View lower_by_elements(ViewBuilder& builder, const Node* node, Views operands) {
  const int64_t axis = singled_out_axis(node);
  std::vector<View> views(operands.begin(), operands.end());
  const Shape& indices = operands[1].shape();
  if (views.size() > 2) views[2].map.reshape(indices);
  // The indices may stop short of the data, which they then cover only on the first axis of a group.
  const auto seams = [&] {
    return seams_around(axis, views,
                        [&](int64_t other) { return views[0].shape()[other] == indices[other]; });
  };
  if (node->op() == Op::gather_elements && fewest_groups(seams()) > builder.step_limit()) {
    SliceAttrs covered{Shape(indices.size(), 0), indices, Ints(indices.size(), 1)};
    covered.sizes[axis] = views[0].shape()[axis];
    views[0] = lower_slice(builder, views[0], covered);
  }
  return add_grouped(builder, node, views, seams());
}

View lower_by_tuples(ViewBuilder& builder, const Node* node, Views operands) {
  const int64_t batch_axes = singled_out_axis(node);
  const std::span<const Dim> x = operands[0].shape();
  const std::span<const Dim> indices = operands[1].shape();
  const int64_t indexed = indices.back().value();
  const std::span<const Dim> rest = x.subspan(batch_axes + indexed);

  Shape data;
  append_merged(data, x.first(batch_axes));
  const int64_t new_batch_axes = std::ssize(data);
  Shape picked = data;
  append_merged(picked, indices.first(indices.size() - 1).subspan(batch_axes));
  Shape tuples = picked;
  tuples.emplace_back(indexed);
  data.insert(data.end(), x.begin() + batch_axes, x.begin() + batch_axes + indexed);
  append_merged(data, rest);
  append_merged(picked, rest);

  std::vector<Value*> values = {builder.realize(operands[0], data), builder.realize(operands[1], tuples)};
  if (operands.size() > 2) values.push_back(builder.realize(operands[2], picked));
  return {add_along(builder, node, std::move(values), new_batch_axes), node->output()->shape()};
}

}  // namespace sprat::passes
