#include "onnx/operators/axes.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sprat::onnx {

using ir::Value;

int64_t checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::invalid_model, "axis ", axis, " is out of range for rank ", rank);
  }
  return axis < 0 ? axis + rank : axis;
}

ir::Ints checked_axes(ir::Ints axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = checked_axis(axis, rank);
    if (seen[axis]) fail(ErrorCode::invalid_model, "axis ", axis, " is listed twice");
    seen[axis] = true;
  }
  return axes;
}

ir::Ints axis_range(int64_t first, int64_t end) {
  ir::Ints axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

void expect_length(std::string_view name, size_t length, int64_t needed) {
  if (static_cast<int64_t>(length) != needed) {
    fail(ErrorCode::invalid_model, in_quotes(name), " has ", length, " values, but needs ", needed);
  }
}

Value* squeeze(ir::Builder& builder, Value* x, const ir::Ints& axes) {
  ir::Shape shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const ir::Dim& size = x->shape()[axis];
    if (std::ranges::find(axes, axis) == axes.end()) {
      shape.push_back(size);
    } else if (size != 1) {
      builder.require(ir::Relation::equal, size, 1,
                      cat("axis ", axis, " has size {}, but must have size {}"));
    }
  }
  return builder.reshape(x, std::move(shape));
}

Value* unsqueeze(ir::Builder& builder, Value* x, ir::Ints axes) {
  if (x->rank() + std::ssize(axes) > ir::kMaxRank) {
    fail(ErrorCode::unsupported, "its result has rank ", x->rank() + std::ssize(axes),
         ", above the limit of ", ir::kMaxRank);
  }
  std::ranges::sort(axes);
  ir::Shape shape = x->shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return builder.reshape(x, std::move(shape));
}

Value* flatten(ir::Builder& builder, Value* x, int64_t axis) {
  const std::span<const ir::Dim> shape = x->shape();
  return builder.reshape(x, {ir::element_count(shape.first(axis)), ir::element_count(shape.subspan(axis))});
}

Value* around_axis(ir::Builder& builder, Value* x, int64_t axis) {
  const std::span<const ir::Dim> shape = x->shape();
  return builder.reshape(
      x, {ir::element_count(shape.first(axis)), shape[axis], ir::element_count(shape.subspan(axis + 1))});
}

Value* move_axis(ir::Builder& builder, Value* x, int64_t from, int64_t to) {
  ir::Ints perm = axis_range(0, x->rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return builder.transpose(x, std::move(perm));
}

std::vector<Value*> split_into(FoldingBuilder& builder, Value* x, int64_t axis, const ir::Shape& sizes) {
  std::vector<ir::Dim> starts = {0};
  for (const ir::Dim& size : sizes) {
    builder.require_size(size, "the split");
    starts.push_back(starts.back() + size);
  }
  builder.require(ir::Relation::equal, starts.back(), x->shape()[axis],
                  "the parts add up to {}, but the axis has size {}");
  std::vector<Value*> parts;
  parts.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) parts.push_back(builder.slice(x, axis, starts[i], sizes[i]));
  return parts;
}

Value* pad_or_crop(FoldingBuilder& builder, Value* x, Value* fill, ir::PadAttrs amounts) {
  // Leaves the part of `amount` that pads, and gives the part that crops.
  const auto take_crop = [&](ir::Dim& amount) {
    if (builder.tracker().never_negative(amount)) return ir::Dim(0);
    return ir::max(-std::exchange(amount, ir::max(amount, 0)), 0);
  };
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    ir::Dim front = take_crop(amounts.before[axis]);
    ir::Dim back = take_crop(amounts.after[axis]);
    if (front == 0 && back == 0) continue;
    // A crop may run past the data, into the constant padding of the other side.
    const auto spill = [&](ir::Dim& crop, ir::Dim& opposite) {
      if (amounts.mode != ir::PadMode::constant || opposite == 0) return;
      const ir::Dim excess = ir::max(crop - x->shape()[axis], 0);
      crop = crop - excess;
      opposite = opposite - excess;
    };
    spill(front, amounts.after[axis]);
    spill(back, amounts.before[axis]);
    const ir::Dim cropped = front + back;
    builder.require(ir::Relation::at_most, cropped, x->shape()[axis],
                    cat("it crops {} elements from axis ", axis, ", which has {}"));
    x = builder.slice(x, axis, front, x->shape()[axis] - cropped);
  }
  const ir::Shape none(x->rank(), 0);
  if (amounts.before == none && amounts.after == none) return x;
  return builder.add(ir::Op::pad, {x, fill}, std::move(amounts));
}

Value* aligned_to(ir::Builder& builder, Value* operand, const ir::Shape& shape, std::string_view what) {
  if (operand->rank() > std::ssize(shape)) {
    fail(ErrorCode::invalid_model, what, " is ", operand->type(), ", but its rank must be at most ",
         shape.size());
  }
  operand = builder.with_rank(operand, std::ssize(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const ir::Dim& size = operand->shape()[axis];
    if (size == 1 || size == shape[axis]) continue;
    builder.require(ir::Relation::broadcasts_to, size, shape[axis],
                    cat(what, " has size {} on axis ", axis, ", which does not broadcast to {}"));
  }
  return operand;
}

Value* with_shape(ir::Builder& builder, Value* operand, const ir::Shape& shape, std::string_view what) {
  if (operand->rank() != std::ssize(shape))
    fail(ErrorCode::invalid_model, what, " is ", operand->type(), ", but must have rank ", shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    builder.require(ir::Relation::equal, operand->shape()[axis], shape[axis],
                    cat(what, " has size {} on axis ", axis, ", but needs {}"));
  }
  return builder.reshape(operand, shape);
}

Value* per_channel(ir::Builder& builder, Value* vector, const Value* x, std::string_view what) {
  builder.require(ir::Relation::equal, ir::element_count(vector->shape()), x->shape().at(1),
                  cat(what, " has {} values, but there are {} channels"));
  ir::Shape shape(x->rank(), 1);
  shape[1] = x->shape()[1];
  return builder.reshape(vector, std::move(shape));
}

}  // namespace sprat::onnx
