// How a run reads its state, extends it in place, and replaces it once nothing can fail.
#include <algorithm>

#include "backend/statistics.h"
#include "base/signal.h"
#include "runtime/frame.h"

namespace sprat::runtime {

void Frame::read_state() {
  const std::vector<StateTensor>& ports = machine_.method.state_inputs;
  if (ports.empty()) return;
  const size_t first = machine_.inputs.size();
  const auto cell_of = [&](size_t i) -> State::Cell& { return machine_.state->cell(ports[i].name); };
  const auto type_of = [&](size_t i) -> const ir::TensorType& {
    return routine_.slots[routine_.inputs[first + i]].type;
  };
  const auto hold = [&](size_t i, State::Cell& cell) {
    input(first + i) = Held::in_state(cell, std::span(cell.shape).first(type_of(i).rank()));
    cell.filled = input(first + i).bytes(ports[i].dtype);
  };

  // A blank tensor's dynamic sizes are 0, but for those that an input or a tensor with a value has too.
  for (const SizeSource& source : routine_.input_sizes) machine_.sizes.set(source.symbol, 0);
  for (size_t i = 0; i < first + ports.size(); ++i) {
    if (i >= first) {
      State::Cell& cell = cell_of(i - first);
      if (cell.is_blank) continue;
      hold(i - first, cell);
    }
    const ir::Shape& shape = routine_.slots[routine_.inputs[i]].type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto symbol = shape[axis].as_symbol()) machine_.sizes.set(*symbol, input(i).shape()[axis]);
    }
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    State::Cell& cell = cell_of(i);
    if (!cell.is_blank) continue;
    for (int64_t axis = 0; axis < type_of(i).rank(); ++axis) {
      cell.shape[axis] = std::max<int64_t>(0, type_of(i).shape[axis].evaluate(machine_.sizes));
    }
    hold(i, cell);
    cell.elements.reserve(cell.filled);
    std::fill_n(cell.elements.data(), cell.filled, std::byte{0});
  }
}

// Bytes beyond those in use are nobody's, so a run that fails after writing them has changed nothing.
bool Frame::extend_state(const StagePlan::Result& result) {
  const Slot& slot = routine_.slots[result.slot];
  if (!slot.extends || (slot.home == Home::caller && slot.output < machine_.signature.outputs().size()))
    return false;
  const Held& start = slots_[*slot.extends];
  State::Cell* cell = start.cell();
  if (cell == nullptr || start.bytes(slot.type.dtype) != cell->filled) return false;
  cell->elements.reserve(result.bytes);
  cell->filled = result.bytes;
  slots_[result.slot] = Held::in_state(*cell, result.shape);
  return true;
}

State::Cell& Machine::cell_of_output(size_t output) const {
  return state->cell(method.state_outputs[output - signature.outputs().size()].name);
}

void Frame::write_state() {
  const size_t first = machine_.signature.outputs().size();
  for (size_t i = first; i < routine_.outputs.size(); ++i) {
    State::Cell& cell = machine_.cell_of_output(i);
    const Slot& slot = routine_.slots[routine_.outputs[i]];
    const Held& value = output(i);
    if (value.cell() == &cell || (!value.cell() && slot.home == Home::caller && slot.output == i)) continue;
    const int64_t bytes = value.bytes(slot.type.dtype);
    cell.spare.reserve(bytes);
    copy_checking_signal(value.data(), bytes, cell.spare.data());
    backend::statistics().copied_bytes += bytes;
  }
  for (size_t i = first; i < routine_.outputs.size(); ++i) {
    State::Cell& cell = machine_.cell_of_output(i);
    if (output(i).cell() != &cell) std::swap(cell.elements, cell.spare);
    std::ranges::copy(output(i).shape(), cell.shape.begin());
    cell.is_blank = false;
  }
}

std::string Machine::describe_inputs() const {
  std::string text = signature.describe(inputs);
  if (method.state_inputs.empty()) return text;
  const StateTensor& port = method.state_inputs[0];
  const State::Cell& cell = state->cell(port.name);
  ir::Ints shape(cell.shape.begin(), cell.shape.begin() + std::ssize(port.sizes));
  restore_order(shape, cell.axis);
  return cat(text, "; the state begins with ", in_quotes(port.name), ' ', port.dtype, '[', join(shape), ']');
}

}  // namespace sprat::runtime
