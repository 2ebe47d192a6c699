// Operators that only rearrange elements.
#include "backends/cpu/copy.h"
#include "backends/cpu/ops/ops.h"

namespace sprat::cpu {

BindFunction lower_view(Lowering& lowering, const ir::Node& node) {
  const Slot x = lowering.slot(node.input(0));
  switch (node.op()) {
    case ir::Op::reshape:
      return [x](Binder& binder, const Ints& shape) {
        std::optional<View> view = binder.view(x).reshaped(shape);
        return view ? *view : *binder.dense(x).reshaped(shape);
      };
    case ir::Op::broadcast:
      return [x](Binder& binder, const Ints& shape) { return binder.view(x).broadcast(shape); };
    case ir::Op::transpose:
      return [x, perm = node.attrs<ir::TransposeAttrs>().perm](Binder& binder, const Ints&) {
        return binder.view(x).transposed(perm);
      };
    default:
      return [x, slice = node.attrs<ir::SliceAttrs>()](Binder& binder, const Ints& shape) {
        const Ints starts = binder.evaluate(slice.starts);
        View view = binder.view(x);
        for (int64_t axis = 0; axis < view.rank(); ++axis) {
          view = view.sliced(axis, starts[axis], shape[axis], slice.steps[axis]);
        }
        return view;
      };
  }
}

BindFunction lower_concat(Lowering& lowering, const ir::Node& node) {
  return [inputs = lowering.slots(node.inputs()), axis = node.attrs<ir::AxisAttrs>().axis](
             Binder& binder, const Ints& shape) {
    View result = binder.allocate(shape, binder.view(inputs[0]).dtype);
    int64_t start = 0;
    for (const Slot input : inputs) {
      const View& piece = binder.view(input);
      emit_copy(binder, piece, result.sliced(axis, start, piece.shape[axis]));
      start += piece.shape[axis];
    }
    return result;
  };
}

BindFunction lower_pad(Lowering& lowering, const ir::Node& node) {
  const auto& pad = node.attrs<ir::PadAttrs>();
  if (pad.mode != ir::PadMode::constant) return {};
  return [inputs = lowering.slots(node.inputs()), pad](Binder& binder, const Ints&) {
    return emit_padded(binder, binder.view(inputs[0]), binder.evaluate(pad.before),
                       binder.evaluate(pad.after), binder.view(inputs[1]));
  };
}

}  // namespace sprat::cpu
