// A dispatch for each step, all in one recording.
#include "backends/vulkan/ops/product.h"

namespace sprat::vulkan {
namespace {

// From [layers, batch, ...] to a kernel's axes.
View with_outer_axes(View view) {
  view.shape.insert(view.shape.begin(), 2, 1);
  view.strides.insert(view.strides.begin(), 2, 0);
  return view;
}

// From [layers, batch, parts * units] to [layers, batch, parts, units].
View by_gate(View view, int64_t units) {
  view.shape.insert(view.shape.end() - 1, view.shape.back() / units);
  view.strides.insert(view.strides.end() - 1, view.strides.back() * units);
  view.shape.back() = units;
  return view;
}

View without_axis(View view, int64_t axis, int64_t index) {
  view.offset += index * view.strides[axis];
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

View for_each_of(int64_t batch, View view) {
  view.shape.insert(view.shape.begin() + 1, batch);
  view.strides.insert(view.strides.begin() + 1, 0);
  return view;
}

}  // namespace

View bind_lstm(Binder& binder, const ir::Node& node, const Ints& shape) {
  const int64_t layers = shape[1];
  const int64_t steps = shape[2];
  const int64_t batch = shape[3];
  const int64_t units = shape[4];
  const View gates = binder.view(node.input(0));
  // As [layer, earlier unit, unit, gate].
  const View recurrence = packed_in_quads(
      binder, by_gate(binder.view(node.input(1)).with_last_two_swapped(), units).with_last_two_swapped(), 0);
  const View peepholes = node.inputs().size() > 4
                             ? by_gate(for_each_of(batch, binder.view(node.input(4))), units)
                             : absent({layers, batch, units});
  // Each step's states are neighbours, so that its bindings are small.
  const View states = binder.allocate({steps, 2, layers, batch, units}, node.output()->dtype());

  View hidden = binder.view(node.input(2));
  View cell = binder.view(node.input(3));
  for (int64_t step = 0; step < steps; ++step) {
    const View both = without_axis(states, 0, step);
    Launch launch = {.shader = Shader::lstm,
                     .name = "lstm",
                     .operands = {both.transposed({1, 2, 0, 3}), by_gate(without_axis(gates, 1, step), units),
                                  for_each_of(batch, recurrence), hidden, cell, peepholes},
                     .shape = {1, 1, layers, batch, units},
                     .invocations = layers * batch * units,
                     .work = kWorkOfAMove * 4 * units};
    for (View& operand : launch.operands) operand = with_outer_axes(std::move(operand));
    launch.words.integer(units)
        .integer(both.strides[0])
        .integer(gates.strides.back() * units)
        .integer(peepholes.strides.back() * units);
    binder.emit(std::move(launch));
    hidden = without_axis(both, 0, 0);
    cell = without_axis(both, 0, 1);
  }
  return states.transposed({1, 2, 0, 3, 4});
}

}  // namespace sprat::vulkan
