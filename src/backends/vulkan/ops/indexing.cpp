// Gathers and scatters, all as one kernel.
#include <algorithm>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {
namespace {

using ir::Op;

/// An element of `plain` pairs with that of `table` at the same position, moved along the indexed axes.
struct Lookup {
  View plain;
  View table;
  View indices;
  /// Of the indexed axes, which are neighbours.
  Ints sizes;
  Ints strides;
  int64_t tuple_step = 0;
};

// `count` axes of the target, from `at` on, move as those of the view do from `first` on.
void lay_along(const View& view, int64_t first, int64_t count, int64_t at, View& target) {
  std::copy_n(view.strides.begin() + first, count, target.strides.begin() + at);
}

Lookup lookup_of(Binder& binder, const ir::Node& node, const View& table, const View& plain) {
  const View indices = binder.view(node.input(1));
  const auto* scatter = std::get_if<ir::ScatterAttrs>(&node.attributes());
  const int64_t axis = scatter ? scatter->axis : node.attrs<ir::AxisAttrs>().axis;
  const bool has_tuples = node.op() == Op::gather_nd || node.op() == Op::scatter_nd;
  const int64_t length = has_tuples ? indices.shape.back() : 1;
  const int64_t index_axes = indices.rank() - (has_tuples ? 1 : 0);
  const auto standing_still = [&](const View& view) {
    return View{view.buffer, view.offset, view.dtype, plain.shape, Ints(plain.rank())};
  };
  Lookup lookup = {plain,
                   standing_still(table),
                   standing_still(indices),
                   {table.shape.begin() + axis, table.shape.begin() + axis + length},
                   {table.strides.begin() + axis, table.strides.begin() + axis + length},
                   has_tuples ? indices.strides.back() : 0};
  const int64_t later = table.rank() - axis - length;
  lay_along(table, 0, axis, 0, lookup.table);
  lay_along(table, axis + length, later, plain.rank() - later, lookup.table);
  lay_along(indices, 0, index_axes, node.op() == Op::gather ? axis : 0, lookup.indices);
  for (int64_t i = 0; i < length; ++i)
    emit_check(binder, has_tuples ? indices.sliced(index_axes, i, 1) : indices, axis + i, lookup.sizes[i]);
  return lookup;
}

View with_axes_before_columns(View view, const Ints& sizes, const Ints& strides) {
  view.shape.insert(view.shape.end() - 1, sizes.begin(), sizes.end());
  view.strides.insert(view.strides.end() - 1, strides.begin(), strides.end());
  return view;
}

void emit_lookup(Binder& binder, Lookup lookup, bool scatters) {
  if (lookup.plain.size() == 0 || product(lookup.sizes) == 0) return;
  if (size_of(lookup.table.dtype) == 8) {
    for (int64_t& stride : lookup.strides) stride *= 2;
    lookup.indices.shape.push_back(2);
    lookup.indices.strides.push_back(0);
  }
  Views views = {as_bits(lookup.plain), as_bits(lookup.table), lookup.indices};
  backend::merge_axes(views, 1);
  const Ints shape = views[0].shape;
  const int64_t length = std::ssize(lookup.sizes);
  views[2] = with_axes_before_columns(views[2], {length}, {lookup.tuple_step});

  const int64_t row_bytes = std::max<int64_t>(std::abs(lookup.strides[0]), 1) * size_of(views[1].dtype);
  const bool is_whole =
      fits(binder.traits(), with_axes_before_columns(views[1], lookup.sizes, lookup.strides));
  const int64_t slab =
      is_whole ? lookup.sizes[0] : std::max<int64_t>(span_limit(binder.traits()) / 2 / row_bytes, 1);
  for (int64_t start = 0; start < lookup.sizes[0]; start += slab) {
    Ints sizes = lookup.sizes;
    sizes[0] = std::min(slab, sizes[0] - start);
    View table = with_axes_before_columns(views[1], sizes, lookup.strides);
    table.offset += start * lookup.strides[0];
    Words words;
    for (int64_t i = 0; i < kLongestTuple; ++i) words.integer(i < length ? lookup.sizes[i] : 0);
    for (int64_t i = 0; i < kLongestTuple; ++i)
      words.integer(i < length && sizes[i] > 1 ? lookup.strides[i] : 0);
    words.integer(lookup.tuple_step).integer(start).integer(sizes[0]);
    for_each_dispatch(binder.traits(), {scatters ? table : views[0], scatters ? views[0] : table, views[2]},
                      shape, false, kWorkOfAMove, [&](const Ints& size, Views operands) {
                        binder.emit({.shader = Shader::indexed,
                                     .name = scatters ? "scatter" : "gather",
                                     .operands = std::move(operands),
                                     .shape = size,
                                     .constants = {scatters, static_cast<uint32_t>(length)},
                                     .words = words});
                      });
  }
}

}  // namespace

void emit_check(Binder& binder, View values, std::optional<int64_t> axis, int64_t axis_size) {
  if (values.size() == 0) return;
  const View report = binder.fault(axis, axis_size);
  backend::merge_axes({&values, 1}, 1);
  for_each_dispatch(binder.traits(), {values}, values.shape, false, kWorkOfAMove,
                    [&](const Ints& shape, const Views& piece) {
                      binder.emit({.shader = Shader::check,
                                   .name = "check",
                                   .operands = {report, piece[0]},
                                   .shape = shape,
                                   .constants = {axis.has_value()},
                                   .words = Words().integer(axis_size)});
                    });
}

View bind_indexing(Binder& binder, const ir::Node& node, const Ints& shape) {
  const View x = binder.view(node.input(0));
  if (node.op() != Op::scatter_elements && node.op() != Op::scatter_nd) {
    View result = binder.allocate(shape, x.dtype);
    emit_lookup(binder, lookup_of(binder, node, x, result), false);
    return result;
  }
  // Either may be stored as halves.
  const auto in_own_type = [&](const View& view) {
    View copy = binder.allocate(view.shape, node.output()->dtype());
    emit_copy(binder, view, copy);
    return copy;
  };
  View result = in_own_type(x);
  const View updates = binder.view(node.input(2));
  emit_lookup(binder,
              lookup_of(binder, node, result, updates.dtype == result.dtype ? updates : in_own_type(updates)),
              true);
  return result;
}

}  // namespace sprat::vulkan
