// Operators that move data. Their sizes are written as constants wherever those are right in every run.
#include <algorithm>

#include "onnx/export/forms.h"
#include "onnx/export/operators.h"

namespace sprat::onnx {
namespace {

// With 0 for a size that stays at its axis, and -1 for one that follows from the others.
std::optional<ir::Ints> constant_target(const ir::Shape& from, const ir::Shape& to) {
  ir::Ints entries;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool is_stated = to[axis].is_constant() && to[axis] != 0;
    entries.push_back(is_stated ? to[axis].value() : axis < from.size() && from[axis] == to[axis] ? 0 : -1);
  }
  const auto unknowns = std::ranges::count(entries, -1);
  // Nothing follows from a size that turns out to be 0.
  for (size_t axis = 0; unknowns == 1 && axis < to.size(); ++axis) {
    if (entries[axis] == 0 && !ir::provably_at_most(1, to[axis])) return std::nullopt;
  }
  return unknowns <= 1 ? std::optional(entries) : std::nullopt;
}

// The unit axes that `longer` has more than `shorter`, if that is all their difference.
std::optional<ir::Ints> extra_unit_axes(const ir::Shape& longer, const ir::Shape& shorter) {
  ir::Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

bool drops_reduced_axes(const ir::Node& reshape) {
  const ir::Node* reduction = reshape.input(0)->producer();
  if (!reduction || !reshape.input(0)->only_user()) return false;
  ir::Ints axes;
  if (reduction->op() == ir::Op::reduce) axes = reduction->attrs<ir::ReduceAttrs>().axes;
  if (reduction->op() == ir::Op::arg_reduce) axes = {reduction->attrs<ir::ArgReduceAttrs>().axis};
  ir::Shape shape = reshape.input(0)->shape();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) shape.erase(shape.begin() + *axis);
  return !axes.empty() && shape == reshape.output()->shape();
}

ir::Ints sliced_axes(const ir::Node& slice) {
  const auto& [starts, sizes, steps] = slice.attrs<ir::SliceAttrs>();
  ir::Ints axes;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (starts[axis] != 0 || steps[axis] != 1 || sizes[axis] != slice.input(0)->shape()[axis])
      axes.push_back(axis);
  }
  return axes;
}

// Whether it wrote the slice and the other readers of its operand, which together cut that up, as a Split.
bool write_split(GraphWriter& out, const ir::Node& slice, int64_t axis) {
  const ir::Value* x = slice.input(0);
  std::map<int64_t, const ir::Node*> by_start;
  for (const ir::Use& use : x->uses()) {
    if (!use.node || use.node->op() != ir::Op::slice || sliced_axes(*use.node) != ir::Ints{axis})
      return false;
    const auto& attrs = use.node->attrs<ir::SliceAttrs>();
    if (attrs.steps[axis] != 1 || !attrs.starts[axis].is_constant() || !attrs.sizes[axis].is_constant() ||
        !by_start.emplace(attrs.starts[axis].value(), use.node).second) {
      return false;
    }
  }
  ir::Ints sizes;
  int64_t end = 0;
  for (const auto& [start, part] : by_start) {
    if (start != end) return false;
    end += sizes.emplace_back(part->output()->shape()[axis].value());
  }
  if (x->shape()[axis] != end) return false;

  std::vector<ValueDraft> parts;
  for (const auto& [start, part] : by_start) parts.push_back(out.define(part->output()));
  out.add_node("Split", {out.name_of(x), out.integers(sizes)}, std::move(parts), {{"axis", axis}});
  return true;
}

// Counted from the end, where that makes it a constant.
ir::Dim slice_bound(const ir::Dim& index, const ir::Dim& size) {
  const ir::Dim from_end = index - size;
  if (index.is_constant() || !from_end.is_constant()) return index;
  return from_end.value() < 0 ? from_end : INT64_MAX;
}

}  // namespace

void write_reshape(GraphWriter& out, const std::string& x, const ir::Shape& shape, const ValueDraft& result) {
  const ir::Shape& target = result.type.shape;
  if (const std::optional<ir::Ints> axes = extra_unit_axes(shape, target); axes && !ir::is_static(target)) {
    return out.add_node("Squeeze", {x, out.integers(*axes)}, {result}, {});
  }
  if (const std::optional<ir::Ints> axes = extra_unit_axes(target, shape); axes && !ir::is_static(target)) {
    return out.add_node("Unsqueeze", {x, out.integers(*axes)}, {result}, {});
  }
  if (const std::optional<ir::Ints> entries = constant_target(shape, target)) {
    return out.add_node("Reshape", {x, out.integers(*entries)}, {result}, {});
  }

  // A size of 0 is read as "copy that axis", which is right only where the size is that axis's.
  bool may_misread = false;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    may_misread |=
        !ir::provably_at_most(1, target[axis]) && (axis >= shape.size() || shape[axis] != target[axis]);
  }
  AttributeDrafts attributes;
  if (may_misread) {
    attributes.push_back({"allowzero", 1});
    // All that is written for the opset before this one means the same in it.
    out.model().draft.opset = std::max(out.opset(), kOpsetOfAllowZero);
  }
  out.add_node("Reshape", {x, out.sizes().list(target)}, {result}, std::move(attributes));
}

void write_reshape(GraphWriter& out, const ir::Node& node) {
  const ir::Value* x = node.input(0);
  if (drops_reduced_axes(node)) return write_reduction(out, *x->producer(), false);
  const std::string name = out.name_of(x);
  write_reshape(out, name, x->shape(), out.define(node.output()));
}

void write_broadcast(GraphWriter& out, const ir::Node& node) {
  const ir::Value* x = node.input(0);
  ir::Shape shape = node.output()->shape();
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (shape[axis] == x->shape()[axis] && !shape[axis].is_constant()) shape[axis] = 1;
  }
  out.add_result("Expand", {out.name_of(x), out.sizes().list(shape)});
}

void write_transpose(GraphWriter& out, const ir::Node& node) {
  const ir::Value* x = node.input(0);
  const ir::Ints& perm = node.attrs<ir::TransposeAttrs>().perm;
  if (perm.empty()) return out.bind(node.output(), out.name_of(x));
  if (x->constant() && x->only_user()) {
    const std::string& name = node.output()->name;
    return out.bind(node.output(),
                    out.constant(*x->constant(), name.empty() ? x->name + "_transposed" : name, perm));
  }
  out.add_result("Transpose", {out.name_of(x)}, {{"perm", perm}});
}

void write_slice(GraphWriter& out, const ir::Node& node) {
  const ir::Value* x = node.input(0);
  const ir::Ints axes = sliced_axes(node);
  if (axes.empty()) return out.bind(node.output(), out.name_of(x));
  if (axes.size() == 1 && out.is_first_slice_of(x) && write_split(out, node, axes[0])) return;

  const auto& attrs = node.attrs<ir::SliceAttrs>();
  ir::Shape starts;
  ir::Shape ends;
  ir::Ints steps;
  for (const int64_t axis : axes) {
    const ir::Dim& size = x->shape()[axis];
    const ir::Dim& start = attrs.starts[axis];
    const int64_t step = steps.emplace_back(attrs.sizes[axis] == 1 ? 1 : attrs.steps[axis]);
    const ir::Dim end = start + attrs.sizes[axis] * step;
    // Going backwards, the end may lie before the first element, which only counting from the end can say.
    starts.push_back(step < 0 ? start - size : slice_bound(start, size));
    ends.push_back(step < 0 ? end - size : slice_bound(end, size));
    if (step > 0 && size.is_constant()) ends.back() = end.is_constant() ? ir::min(end, size) : end;
  }
  out.add_result("Slice", {out.name_of(x), out.sizes().list(starts), out.sizes().list(ends),
                           out.integers(axes), out.integers(steps)});
}

void write_pad(GraphWriter& out, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::PadAttrs>();
  ir::Shape pads = attrs.before;
  pads.insert(pads.end(), attrs.after.begin(), attrs.after.end());
  const std::string fill = attrs.mode == ir::PadMode::constant ? out.name_of(node.input(1)) : "";
  constexpr const char* kByMode[] = {"constant", "reflect", "edge", "wrap"};
  out.add_result("Pad", {out.name_of(node.input(0)), out.sizes().list(pads), fill},
                 {{"mode", kByMode[static_cast<size_t>(attrs.mode)]}});
}

void write_scatter(GraphWriter& out, const ir::Node& node) {
  const auto [axis, mode] = node.attrs<ir::ScatterAttrs>();
  const bool is_by_element = node.op() == ir::Op::scatter_elements;
  constexpr const char* kByMode[] = {"none", "add", "mul", "min", "max"};
  AttributeDrafts attributes;
  if (is_by_element) attributes.push_back({"axis", axis});
  if (mode != ir::ScatterMode::replace)
    attributes.push_back({"reduction", kByMode[static_cast<size_t>(mode)]});
  out.add_result(is_by_element ? "ScatterElements" : "ScatterND", out.names_of(node.inputs()),
                 std::move(attributes));
}

}  // namespace sprat::onnx
