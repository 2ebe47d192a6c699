// The types of the operators that move and index data.
#include <algorithm>

#include "ir/infer.h"
#include "ir/infer_rules.h"

namespace sprat::ir {
namespace {

void require_in_range(Inference& node, int64_t axis, const Dim& start, const Dim& size, int64_t step) {
  const Dim& length = node.type(0).shape[axis];
  if (size == 0 || (start == 0 && size == length && step == 1)) return;
  node.require(Relation::at_most, 0, size,
               cat("the slice of axis ", axis, " needs a size of {} or more, not {}"));
  const Dim last = start + (size - 1) * step;
  const Dim& lowest = step > 0 ? start : last;
  const Dim end = (step > 0 ? last : start) + 1;
  // An empty slice may start anywhere.
  const Dim filled = min(size, 1);
  if (!provably_at_most(0, lowest)) {
    node.require(Relation::at_most, -lowest * filled, 0,
                 cat("the slice reaches {} before the start of axis ", axis));
  }
  if (!provably_at_most(end, length)) {
    node.require(Relation::at_most, end * filled, length,
                 cat("the slice needs {} elements on axis ", axis, ", but there are {}"));
  }
}

const TensorType& indices_of(const Inference& node) {
  const TensorType& indices = node.type(1);
  Inference::check(indices.dtype == DType::i32 || indices.dtype == DType::i64,
                   "the indices must be int32 or int64, not ", indices.dtype);
  return indices;
}

/// What indexing element by element along `axis` picks out.
TensorType picked_elements(Inference& node, int64_t axis) {
  const TensorType& x = node.type(0);
  const TensorType& indices = indices_of(node);
  Inference::check_axis(axis, x);
  Inference::check_same_rank(x, indices);
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    node.require(Relation::at_most, indices.shape[other], x.shape[other],
                 cat("the indices have size {} on axis ", other, ", but the data has only {}"));
  }
  return {x.dtype, indices.shape};
}

/// What indexing with tuples along the indices' last axis picks out.
TensorType picked_slices(Inference& node, int64_t batch_axes) {
  const TensorType& x = node.type(0);
  const TensorType& indices = indices_of(node);
  Inference::check(batch_axes >= 0 && batch_axes < std::min(x.rank(), indices.rank()), "the data ", x,
                   " and the indices ", indices, " must each have an axis after their ", batch_axes,
                   " batch axes");
  const Dim& tuple = indices.shape.back();
  Inference::check(tuple.is_constant() && tuple.value() >= 1 && tuple.value() <= x.rank() - batch_axes,
                   "the indices' last axis has size ", tuple, ", but needs a fixed size from 1 to ",
                   x.rank() - batch_axes);
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    shape[axis] = node.same(x.shape[axis], shape[axis],
                            cat("the data has size {} on batch axis ", axis, ", but the indices have {}"));
  }
  shape.insert(shape.end(), x.shape.begin() + batch_axes + tuple.value(), x.shape.end());
  return {x.dtype, std::move(shape)};
}

void require_updates(Inference& node, const TensorType& picked) {
  const TensorType& updates = node.type(2);
  if (node.attrs<ScatterAttrs>().mode != ScatterMode::replace) Inference::check_number(picked.dtype);
  Inference::check(updates.dtype == picked.dtype && updates.rank() == picked.rank(), "the updates are ",
                   updates, ", but the indices pick out ", picked);
  for (int64_t axis = 0; axis < picked.rank(); ++axis) {
    node.same(updates.shape[axis], picked.shape[axis],
              cat("the updates have size {} on axis ", axis, ", but the indices pick out {}"));
  }
}

}  // namespace

TensorType infer_reshape(Inference& node) {
  node.takes(1);
  TensorType result{node.type(0).dtype, node.attrs<ShapeAttrs>().shape};
  check_limits(result);
  node.same(element_count(node.type(0).shape), element_count(result.shape),
            "the data has {} elements, but the new shape holds {}");
  return result;
}

TensorType infer_broadcast(Inference& node) {
  node.takes(1);
  const TensorType& x = node.type(0);
  TensorType result{x.dtype, node.attrs<ShapeAttrs>().shape};
  if (x.rank() > 0) Inference::check_same_rank(x, result);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    node.require(Relation::broadcasts_to, x.shape[axis], result.shape[axis],
                 cat("axis ", axis, " has size {}, which cannot be broadcast to {}"));
  }
  return result;
}

TensorType infer_transpose(Inference& node) {
  node.takes(1);
  const TensorType& x = node.type(0);
  const Ints& perm = node.attrs<TransposeAttrs>().perm;
  Inference::check_entries("perm", perm.size(), x.rank());
  TensorType result{x.dtype, {}};
  for (const int64_t axis : perm) {
    Inference::check_axis(axis, x);
    Inference::check(std::count(perm.begin(), perm.end(), axis) == 1, "`perm` repeats axis ", axis);
    result.shape.push_back(x.shape[axis]);
  }
  return result;
}

TensorType infer_slice(Inference& node) {
  node.takes(1);
  const TensorType& x = node.type(0);
  const auto& attrs = node.attrs<SliceAttrs>();
  Inference::check_entries("starts", attrs.starts.size(), x.rank());
  Inference::check_entries("sizes", attrs.sizes.size(), x.rank());
  Inference::check_entries("steps", attrs.steps.size(), x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Inference::check(attrs.steps[axis] != 0, "the step on axis ", axis, " is 0");
    require_in_range(node, axis, attrs.starts[axis], attrs.sizes[axis], attrs.steps[axis]);
  }
  return {x.dtype, attrs.sizes};
}

TensorType infer_concat(Inference& node) {
  node.takes(1, SIZE_MAX);
  const int64_t joined = node.attrs<AxisAttrs>().axis;
  TensorType result{node.common_dtype(), node.type(0).shape};
  Inference::check_axis(joined, result);
  for (size_t i = 1; i < node.operands.size(); ++i) {
    const TensorType& x = node.type(i);
    Inference::check_same_rank(node.type(0), x);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      Dim& size = result.shape[axis];
      size = axis == joined ? size + x.shape[axis]
                            : node.same(size, x.shape[axis],
                                        cat("the operands have sizes {} and {} on axis ", axis,
                                            ", but may differ only on axis ", joined));
    }
  }
  return result;
}

TensorType infer_pad(Inference& node) {
  node.takes(2);
  const auto& attrs = node.attrs<PadAttrs>();
  TensorType result{node.common_dtype(), node.type(0).shape};
  Inference::check(node.type(1).rank() == 0, "the fill value is ", node.type(1), ", but must be a scalar");
  Inference::check_entries("before", attrs.before.size(), result.rank());
  Inference::check_entries("after", attrs.after.size(), result.rank());
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    for (const Dim& padding : {attrs.before[axis], attrs.after[axis]}) {
      node.require(Relation::at_most, 0, padding,
                   cat("the padding of axis ", axis, " must be {} or more, not {}"));
    }
    const Dim added = attrs.before[axis] + attrs.after[axis];
    if (attrs.mode != PadMode::constant) {
      node.require(Relation::at_most, min(added, 1), result.shape[axis],
                   cat("axis ", axis, " is empty, so it has no elements to pad with"));
    }
    result.shape[axis] = result.shape[axis] + added;
  }
  return result;
}

TensorType infer_gather(Inference& node) {
  node.takes(2);
  const int64_t axis = node.attrs<AxisAttrs>().axis;
  TensorType result = node.type(0);
  const TensorType& indices = indices_of(node);
  Inference::check_axis(axis, result);
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), indices.shape.begin(),
                      indices.shape.end());
  return result;
}

TensorType infer_gather_elements(Inference& node) {
  node.takes(2);
  return picked_elements(node, node.attrs<AxisAttrs>().axis);
}

TensorType infer_gather_nd(Inference& node) {
  node.takes(2);
  return picked_slices(node, node.attrs<AxisAttrs>().axis);
}

TensorType infer_scatter_elements(Inference& node) {
  node.takes(3);
  require_updates(node, picked_elements(node, node.attrs<ScatterAttrs>().axis));
  return node.type(0);
}

TensorType infer_scatter_nd(Inference& node) {
  node.takes(3);
  Inference::check(node.attrs<ScatterAttrs>().axis == 0, "`axis` must be 0");
  require_updates(node, picked_slices(node, 0));
  return node.type(0);
}

}  // namespace sprat::ir
