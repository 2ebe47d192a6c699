// Operators that only rearrange elements. Most only change a view.
#include <algorithm>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {
namespace {

View concatenated(Binder& binder, const ir::Node& node, const Ints& shape) {
  const int64_t axis = node.attrs<ir::AxisAttrs>().axis;
  const bool all_are_halves = std::ranges::all_of(
      node.inputs(), [&](const ir::Value* input) { return binder.view(input).dtype == DType::f16; });
  View result = binder.allocate(shape, all_are_halves ? DType::f16 : node.output()->dtype());
  int64_t start = 0;
  for (const ir::Value* input : node.inputs()) {
    const View piece = binder.view(input);
    emit_copy(binder, piece, result.sliced(axis, start, piece.shape[axis]));
    start += piece.shape[axis];
  }
  return result;
}

struct Run {
  int64_t start;
  int64_t step;
  int64_t length;
};

// The elements of an axis of `size` that stand at `position` and after it, for as long as they are evenly
// spaced.
Run source_of_padding(ir::PadMode mode, int64_t position, int64_t size) {
  const auto wrapped = [&](int64_t period) { return (position % period + period) % period; };
  if (mode == ir::PadMode::edge || size == 1) return {position < 0 ? 0 : size - 1, 0, INT64_MAX};
  if (mode == ir::PadMode::wrap) return {wrapped(size), 1, size - wrapped(size)};
  const int64_t phase = wrapped(2 * (size - 1));
  return phase < size - 1 ? Run{phase, 1, size - 1 - phase}
                          : Run{2 * (size - 1) - phase, -1, 2 * (size - 1) - phase};
}

// The margins of each axis in turn, across all that is filled so far.
View padded(Binder& binder, const ir::Node& node, const Ints& shape) {
  const auto& pad = node.attrs<ir::PadAttrs>();
  const Ints before = binder.evaluate(pad.before);
  const View x = binder.view(node.input(0));
  View result = binder.allocate(shape, node.output()->dtype());
  View filled = result;
  for (int64_t axis = 0; axis < x.rank(); ++axis) filled = filled.sliced(axis, before[axis], x.shape[axis]);
  if (x.size() == 0) {
    if (pad.mode != ir::PadMode::constant)
      fail(ErrorCode::invalid_input, "there are no elements to repeat as padding");
    emit_copy(binder, binder.view(node.input(1)).broadcast(shape), result);
    return result;
  }
  emit_copy(binder, x, filled);

  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape[axis];
    for (auto [position, end] :
         {std::pair(-before[axis], int64_t{0}), std::pair(size, shape[axis] - before[axis])}) {
      while (position < end) {
        const Run run = source_of_padding(pad.mode == ir::PadMode::constant ? ir::PadMode::edge : pad.mode,
                                          position, size);
        const int64_t length = std::min(run.length, end - position);
        const View margin = filled.sliced(axis, position, length);
        emit_copy(binder,
                  pad.mode == ir::PadMode::constant ? binder.view(node.input(1)).broadcast(margin.shape)
                                                    : filled.sliced(axis, run.start, length, run.step),
                  margin);
        position += length;
      }
    }
    filled = filled.sliced(axis, -before[axis], shape[axis]);
  }
  return result;
}

}  // namespace

View as_bits(View view) {
  const int64_t width = size_of(view.dtype);
  view.dtype = width == 1 ? DType::u8 : width == 2 ? DType::u16 : DType::u32;
  if (width < 8) return view;
  view.offset *= 2;
  for (int64_t& stride : view.strides) stride *= 2;
  view.shape.push_back(2);
  view.strides.push_back(1);
  return view;
}

void emit_copy(Binder& binder, const View& from, const View& to) {
  if (to.size() == 0) return;
  Views views = from.dtype == to.dtype ? Views{as_bits(to), as_bits(from)} : Views{to, from};
  backend::merge_axes(views, 1);
  for_each_dispatch(
      binder.traits(), views, views[0].shape, false, kWorkOfAMove, [&](const Ints& shape, Views operands) {
        binder.emit(
            {.shader = Shader::copy, .name = "copy", .operands = std::move(operands), .shape = shape});
      });
}

View dense_copy(Binder& binder, const View& view) {
  View copy = binder.allocate(view.shape, view.dtype);
  emit_copy(binder, view, copy);
  return copy;
}

View bind_layout(Binder& binder, const ir::Node& node, const Ints& shape) {
  View x = binder.view(node.input(0));
  switch (node.op()) {
    case ir::Op::concat: return concatenated(binder, node, shape);
    case ir::Op::pad: return padded(binder, node, shape);
    case ir::Op::broadcast: return x.broadcast(shape);
    case ir::Op::transpose: return x.transposed(node.attrs<ir::TransposeAttrs>().perm);
    case ir::Op::reshape: {
      const std::optional<View> view = x.reshaped(shape);
      return view ? *view : dense_copy(binder, x).reshaped(shape).value();
    }
    default: {
      const auto& slice = node.attrs<ir::SliceAttrs>();
      const Ints starts = binder.evaluate(slice.starts);
      for (int64_t axis = 0; axis < x.rank(); ++axis)
        x = x.sliced(axis, starts[axis], shape[axis], slice.steps[axis]);
      return x;
    }
  }
}

}  // namespace sprat::vulkan
