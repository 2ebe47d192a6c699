// Matrix products: by packed weights, or by a matrix that is packed in each run.
#include "backends/cpu/ops/matmul.h"

#include "backend/statistics.h"
#include "backends/cpu/ops/blocking.h"
#include "backends/cpu/ops/narrow_product.h"
#include "backends/cpu/ops/ops.h"
#include "backends/cpu/pack.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

Ints with_last_two(Ints shape, int64_t rows, int64_t columns) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  return shape;
}

}  // namespace

View emit_packed(Binder& binder, View b) {
  if (b.strides.back() != 1 && b.strides.end()[-2] != 1) b = binder.dense(b);
  const int64_t depth = b.shape.end()[-2];
  const int64_t columns = b.shape.back();
  const int64_t panels = divide_up(columns, kPanel);
  View packed = binder.allocate(with_last_two(b.shape, panels, depth * kPanel));
  if (depth == 0) return packed;
  binder.emit("pack", {b, packed},
              [=, &kernels = binder.kernels(), count = packed.size() / (depth * kPanel)](const Frame& frame) {
                backend::statistics().copied_bytes += b.size() * size_of(b.dtype);
                for_ranges(frame.pool(), count, depth * 4, [&](int64_t begin, int64_t end) {
                  for (int64_t index = begin; index < end; ++index) {
                    const int64_t column = index % panels * kPanel;
                    const float* from =
                        frame.at(0) + offset_of(b, b.rank() - 2, index / panels) + column * b.strides.back();
                    pack_panel(kernels, from, depth, b.strides.end()[-2], std::min(kPanel, columns - column),
                               b.strides.back(), frame.at(1) + index * depth * kPanel);
                  }
                });
              });
  return packed;
}

View emit_product(Binder& binder, const View& a, const View& packed, const float* weights, const Ints& shape,
                  const BoundEpilogue& epilogue) {
  const int64_t batch_axes = a.rank() - 2;
  const int64_t depth = a.shape.back();
  const ProductBlock sizes = {.rows = a.shape[batch_axes],
                              .columns = shape.back(),
                              .a_stride = a.strides[batch_axes],
                              .depth = depth,
                              .panel_stride = depth * kPanel,
                              .c_stride = shape.back(),
                              .in_pairs = a.dtype == DType::i32};
  View result = binder.allocate(shape, a.dtype);
  const int64_t batches = result.size() / (sizes.rows * sizes.columns);
  const Blocking blocking(binder.kernels(), sizes, batches, binder.threads());
  const int64_t task_cycles = sizes.rows * sizes.columns * (depth + 4) / 16 / blocking.tasks() + 1;
  const auto run_task = [=](const Frame& frame, int64_t task) {
    const int64_t batch = task / blocking.tasks();
    ProductBlock whole = sizes;
    whole.a = frame.at(0) + offset_of(a, batch_axes, batch);
    whole.b = weights ? weights : frame.at(1) + offset_of(packed, batch_axes, batch);
    whole.bias = frame.at(2);
    whole.epilogue = epilogue.at(frame.at(3), batch * sizes.rows, 0);
    whole.c = frame.at(4) + batch * sizes.rows * sizes.columns;
    blocking.run(whole, task % blocking.tasks());
  };
  binder.emit(
      sizes.in_pairs ? "integer_matmul" : "matmul", {a, packed, epilogue.bias, epilogue.residual, result},
      [=](const Frame& frame) {
        if (batches == 1) {
          return frame.pool().parallel_for(blocking.tasks(),
                                           [&](int64_t task, int) { run_task(frame, task); });
        }
        for_ranges(frame.pool(), batches * blocking.tasks(), task_cycles, [&](int64_t begin, int64_t end) {
          for (int64_t task = begin; task < end; ++task) run_task(frame, task);
        });
      },
      (sizes.in_pairs ? 4 : 2) * result.size() * depth);
  return result;
}

namespace {

BindHead by_weights(Lowering& lowering, Slot a, const ir::Tensor& b, bool transposed) {
  const Ints& shape = b.shape();
  const WeightId weight =
      transposed
          ? lowering.weights().request(b.reshaped({1, shape.end()[-2], shape.back(), 1}),
                                       WeightLayout::filters)
          : lowering.weights().request(b.reshaped({shape.end()[-2], shape.back()}), WeightLayout::matrix);
  return [a, weight](Binder& binder, const Ints& result, const BoundEpilogue& epilogue) {
    return emit_product(binder, binder.rows(a), {}, binder.weights().floats(weight), result, epilogue);
  };
}

BindHead by_narrow_weights(Slot a, const NarrowWeights& weights) {
  return [=](Binder& binder, const Ints& result, const BoundEpilogue& epilogue) {
    const View rows = binder.rows(a);
    const int64_t flops = 2 * product(result) * rows.shape[1];
    return emit_narrow_product(
        binder, {.input = rows, .result_shape = result, .epilogue = epilogue, .flops = flops}, weights);
  };
}

// A few rows read `b` only once, so they read it where it lies: along its rows if those are whole panels.
bool is_read_along_rows(const View& b) { return b.strides.back() == 1 && b.shape.back() % kPanel == 0; }

bool needs_no_packing(const View& a, const View& b) {
  // `dot` is deaf to the signal within a column.
  constexpr int64_t kLongestDot = 8192;
  const int64_t depth = b.shape.end()[-2];
  return a.shape.end()[-2] <= kFewRows && (b.rank() > 2 || a.size() <= kFewRows * depth) && depth > 0 &&
         (is_read_along_rows(b) || (b.strides.end()[-2] == 1 && depth <= kLongestDot));
}

void multiply_unpacked(const KernelSet& kernels, const ProductBlock& whole) {
  // Few enough rows of `b` at a time that the processor sees a stream in each.
  constexpr int64_t kDepthAtOnce = 32;
  for (int64_t first = 0; first < whole.depth; first += kDepthAtOnce) {
    if (first > 0 && first % kKeysBetweenPolls == 0 && signal_is_due()) return;
    ProductBlock piece = whole;
    piece.a += first;
    piece.b += first * whole.b_stride;
    piece.depth = std::min(kDepthAtOnce, whole.depth - first);
    piece.accumulate = first > 0;
    if (first + piece.depth < whole.depth) piece.epilogue = {};
    kernels.multiply(piece);
  }
}

// `a` and `b` are stacks of as many matrices.
View emit_unpacked_product(Binder& binder, const View& a, const View& b, const Ints& shape,
                           const BoundEpilogue& epilogue) {
  constexpr int64_t kTaskColumns = 256;
  const int64_t batch_axes = a.rank() - 2;
  const bool along_rows = is_read_along_rows(b);
  const ProductBlock sizes = {.rows = a.shape[batch_axes],
                              .columns = shape.back(),
                              .a_stride = a.strides[batch_axes],
                              .depth = a.shape.back(),
                              .b_stride = along_rows ? b.strides[batch_axes] : b.strides.back(),
                              .panel_stride = kPanel,
                              .c_stride = shape.back()};
  View result = binder.allocate(shape);
  const int64_t across = divide_up(sizes.columns, kTaskColumns);
  const int64_t tasks = result.size() / (sizes.rows * sizes.columns) * across;
  const auto run_task = [=, &kernels = binder.kernels()](const Frame& frame, int64_t task) {
    const int64_t batch = task / across;
    const int64_t column = task % across * kTaskColumns;
    ProductBlock block = sizes;
    block.columns = std::min(kTaskColumns, sizes.columns - column);
    block.a = frame.at(0) + offset_of(a, batch_axes, batch);
    block.b = frame.at(1) + offset_of(b, batch_axes, batch) + column * b.strides.back();
    block.bias = frame.at(2) ? frame.at(2) + column : nullptr;
    block.epilogue = epilogue.at(frame.at(3), batch * sizes.rows, column);
    block.c = frame.at(4) + batch * sizes.rows * sizes.columns + column;
    along_rows ? multiply_unpacked(kernels, block) : kernels.dot(block);
  };
  const int64_t cycles = std::min(kTaskColumns, sizes.columns) * (sizes.depth + 16) / 2;
  binder.emit(
      "matmul", {a, b, epilogue.bias, epilogue.residual, result},
      [=](const Frame& frame) {
        for_ranges(frame.pool(), tasks, cycles, [&](int64_t begin, int64_t end) {
          for (int64_t task = begin; task < end; ++task) run_task(frame, task);
        });
      },
      2 * result.size() * sizes.depth);
  return result;
}

BindHead by_values(Slot a, Slot b, bool transposed) {
  return [=](Binder& binder, const Ints& result, const BoundEpilogue& epilogue) {
    const View right = transposed ? binder.view(b).with_last_two_swapped() : binder.view(b);
    if (needs_no_packing(binder.view(a), right)) {
      const View left = binder.view(a).strides.back() == 1 ? binder.view(a) : binder.dense(a);
      return emit_unpacked_product(binder, left.stacked_as(result), right.stacked_as(result), result,
                                   epilogue);
    }
    const View packed = emit_packed(binder, right);
    if (packed.rank() == 2) return emit_product(binder, binder.rows(a), packed, nullptr, result, epilogue);
    const View left = binder.view(a).strides.back() == 1 ? binder.view(a) : binder.dense(a);
    return emit_product(binder, left.stacked_as(result), packed.stacked_as(result), nullptr, result,
                        epilogue);
  };
}

}  // namespace

BindFunction lower_matmul(Lowering& lowering, const Group& group) {
  const ir::Node& node = *group.front();
  const Slot a = lowering.slot(node.input(0));
  if (const std::optional<NarrowWeights> narrow = request_narrow_weights(lowering, node))
    return with_epilogue(lowering, group, by_narrow_weights(a, *narrow));
  const bool transposed = node.attrs<ir::MatMulAttrs>().transpose_b;
  const ir::Tensor* b = node.input(1)->constant();
  const bool one_matrix = b != nullptr && product({b->shape().begin(), b->shape().end() - 2}) == 1;
  return with_epilogue(lowering, group,
                       one_matrix ? by_weights(lowering, a, *b, transposed)
                                  : by_values(a, lowering.slot(node.input(1)), transposed));
}

}  // namespace sprat::cpu
