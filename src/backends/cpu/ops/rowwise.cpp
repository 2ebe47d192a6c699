// Softmax and normalisation. Their axes are moved last, by a copy if they are not there already.
#include <algorithm>
#include <numeric>

#include "backends/cpu/ops/normalize_columns.h"
#include "backends/cpu/ops/ops.h"
#include "backends/cpu/parallel.h"
#include "ir/builder.h"

namespace sprat::cpu {
namespace {

bool holds(const Ints& axes, int64_t axis) { return std::ranges::find(axes, axis) != axes.end(); }

struct Rows {
  Rows(Binder& binder, Slot x, const Ints& axes) : perm(binder.view(x).rank()) {
    std::iota(perm.begin(), perm.end(), 0);
    std::stable_partition(perm.begin(), perm.end(), [&](int64_t axis) { return !holds(axes, axis); });
    input = std::ranges::is_sorted(perm) ? binder.dense(x) : binder.dense(binder.view(x).transposed(perm));
    output = binder.allocate(input.shape);
    length = product(std::span(input.shape).last(axes.size()));
    count = input.size() / length;
  }

  View result() const { return output.transposed(inverse_permutation(perm)); }

  Ints perm;
  View input;
  View output;
  int64_t length = 0;
  int64_t count = 0;
};

bool has_rowwise_parameters(const ir::Node& node) {
  for (const ir::Value* parameter : node.inputs().subspan(1)) {
    for (int64_t axis = 0; axis < parameter->rank(); ++axis) {
      if (parameter->shape()[axis] != 1 && !holds(node.attrs<ir::NormalizeAttrs>().axes, axis)) return false;
    }
  }
  return true;
}

}  // namespace

BindFunction lower_softmax(Lowering& lowering, const ir::Node& node) {
  return [x = lowering.slot(node.input(0)), attrs = node.attrs<ir::SoftmaxAttrs>()](Binder& binder,
                                                                                    const Ints&) {
    const Rows rows(binder, x, {attrs.axis});
    binder.emit(
        "softmax", {rows.input, rows.output},
        [attrs, count = rows.count, length = rows.length, &kernels = binder.kernels()](const Frame& frame) {
          for_ranges(frame.pool(), count, length + 50, [&](int64_t begin, int64_t end) {
            kernels.softmax(frame.at(0) + begin * length, frame.at(1) + begin * length, end - begin, length,
                            attrs.logarithm);
          });
        });
    return rows.result();
  };
}

void detach_varying_parameters(ir::Graph& graph) {
  for (ir::Node* node : graph.nodes()) {
    if (node->op() != ir::Op::normalize || has_rowwise_parameters(*node)) continue;
    ir::Builder builder(graph, node);
    ir::Value* y = builder.add(ir::Op::normalize, {node->input(0)}, node->attributes());
    y = builder.add(ir::Op::mul, {y, node->input(1)});
    if (node->inputs().size() > 2) y = builder.add(ir::Op::add, {y, node->input(2)});
    graph.replace_uses(node->output(), y);
    graph.erase(node);
  }
}

BindFunction lower_normalize(Lowering& lowering, const ir::Node& node) {
  return [inputs = lowering.slots(node.inputs()), attrs = node.attrs<ir::NormalizeAttrs>()](
             Binder& binder, const Ints& shape) {
    if (inputs.size() == 1) {
      if (auto columns = emit_normalized_columns(binder, binder.view(inputs[0]), attrs)) return *columns;
    }
    const Rows rows(binder, inputs[0], attrs.axes);
    Ints row_shape(shape.size(), 1);
    for (const int64_t axis : attrs.axes) row_shape[axis] = shape[axis];
    const auto parameter = [&](size_t index) {
      return index < inputs.size() ? binder.dense(binder.view(inputs[index]).broadcast(row_shape)) : View();
    };
    const NormalizeRows sizes = {
        .rows = rows.count, .length = rows.length, .epsilon = attrs.epsilon, .rms = attrs.rms};
    binder.emit("normalize", {rows.input, parameter(1), parameter(2), rows.output},
                [sizes, &kernels = binder.kernels()](const Frame& frame) {
                  for_ranges(frame.pool(), sizes.rows, sizes.length / 2 + 50,
                             [&](int64_t begin, int64_t end) {
                               NormalizeRows job = sizes;
                               job.input = frame.at(0) + begin * sizes.length;
                               job.scale = frame.at(1);
                               job.bias = frame.at(2);
                               job.output = frame.at(3) + begin * sizes.length;
                               job.rows = end - begin;
                               kernels.normalize(job);
                             });
                });
    return rows.result();
  };
}

}  // namespace sprat::cpu
