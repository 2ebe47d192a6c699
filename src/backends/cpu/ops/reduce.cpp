#include "backends/cpu/ops/ops.h"
#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

Fold fold_of(ir::ReduceKind kind) {
  switch (kind) {
    case ir::ReduceKind::product: return Fold::product;
    case ir::ReduceKind::min: return Fold::min;
    case ir::ReduceKind::max: return Fold::max;
    default: return Fold::sum;
  }
}

// Reduces the adjacent axes from `first` up to `last` of a dense tensor.
View emit_fold(Binder& binder, const View& x, int64_t first, int64_t last, Fold fold, float divisor) {
  const std::span<const int64_t> sizes = x.shape;
  const int64_t outer = product(sizes.first(first));
  const int64_t length = product(sizes.subspan(first, last - first));
  const int64_t inner = product(sizes.subspan(last));
  Ints shape = x.shape;
  std::fill(shape.begin() + first, shape.begin() + last, 1);
  View result = binder.allocate(shape);
  binder.emit("reduce", {x, result}, [=, &kernels = binder.kernels()](const Frame& frame) {
    if (inner == 1) {
      return for_ranges(frame.pool(), outer, length / 4 + 16, [&](int64_t begin, int64_t end) {
        kernels.fold_rows(fold, frame.at(0) + begin * length, end - begin, length, divisor,
                          frame.at(1) + begin);
      });
    }
    // A whole number of the kernel's widest steps.
    constexpr int64_t kColumns = 64;
    const int64_t across = divide_up(inner, kColumns);
    for_ranges(frame.pool(), outer * across, length * kColumns / 4 + 16, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t column = index % across * kColumns;
        kernels.fold_columns({.fold = fold,
                              .input = frame.at(0) + index / across * length * inner + column,
                              .counts = {1, 1, length},
                              .strides = {0, 0, inner},
                              .divisor = divisor,
                              .output = frame.at(1) + index / across * inner + column,
                              .columns = std::min(kColumns, inner - column)});
      }
    });
  });
  return result;
}

}  // namespace

BindFunction lower_reduce(Lowering& lowering, const ir::Node& node) {
  return [x = lowering.slot(node.input(0)), attrs = node.attrs<ir::ReduceAttrs>()](Binder& binder,
                                                                                   const Ints& shape) {
    View view = binder.dense(x);
    const int64_t terms = view.size() / product(shape);
    for (int64_t end = std::ssize(attrs.axes); end > 0;) {
      int64_t begin = end - 1;
      while (begin > 0 && attrs.axes[begin - 1] + 1 == attrs.axes[begin]) --begin;
      const bool divides = begin == 0 && attrs.kind == ir::ReduceKind::mean;
      view = emit_fold(binder, view, attrs.axes[begin], attrs.axes[end - 1] + 1, fold_of(attrs.kind),
                       divides ? static_cast<float>(terms) : 1);
      end = begin;
    }
    return view;
  };
}

}  // namespace sprat::cpu
