// Both operands become 16-bit rows along the summed axis, less their zero points. Sums of their products
// vectorise on any processor, and never saturate.
#include <algorithm>
#include <array>

#include "backends/cpu/ops/quantization.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// Each element that is loaded serves several sums, and all the sums fit the baseline's registers.
constexpr int64_t kDotRows = 2;
constexpr int64_t kDotColumns = 4;
// A task's rows of the left operand stay in the second cache while the columns pass by.
constexpr int64_t kDotBandRows = 64;

template <class Integer>
void center_row(const Integer* x, int64_t x_step, const Integer* zeros, int64_t zero_step, int64_t count,
                int16_t* y) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<int16_t>(x[i * x_step] - zeros[i * zero_step]);
}

template <class Integer>
Call centering(const View& x, const View& zeros) {
  return [x, zeros](const Frame& frame) {
    const int64_t last = x.rank() - 1;
    const int64_t depth = x.shape[last];
    for_ranges(frame.pool(), x.size() / depth, depth, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        center_row(frame.at<Integer>(0) + offset_of(x, last, row), x.strides[last],
                   frame.at<Integer>(1) + offset_of(zeros, last, row), zeros.strides[last], depth,
                   frame.at<int16_t>(2) + row * depth);
      }
    });
  };
}

View emit_centered(Binder& binder, Slot operand, Slot zero_point, bool transpose) {
  std::array views = {binder.view(operand), binder.view(zero_point).broadcast(binder.view(operand).shape)};
  if (transpose) {
    for (View& view : views) view = view.with_last_two_swapped();
  }
  const auto& [x, zeros] = views;
  View result = binder.allocate(x.shape, DType::i16);
  if (x.size() == 0) return result;
  binder.emit("center", {x, zeros, result},
              x.dtype == DType::i8 ? centering<int8_t>(x, zeros) : centering<uint8_t>(x, zeros));
  return result;
}

struct IntegerProduct {
  const int16_t* a = nullptr;
  const int16_t* b = nullptr;
  /// Unsigned, so that sums wrap.
  uint32_t* c = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
};

// Past the edge it computes the last row or column again.
void multiply_tile(const IntegerProduct& p, int64_t row, int64_t column) {
  const int16_t* a[kDotRows];
  const int16_t* b[kDotColumns];
  for (int64_t i = 0; i < kDotRows; ++i) a[i] = p.a + std::min(row + i, p.rows - 1) * p.depth;
  for (int64_t j = 0; j < kDotColumns; ++j) b[j] = p.b + std::min(column + j, p.columns - 1) * p.depth;
  uint32_t sums[kDotRows][kDotColumns] = {};
  for (int64_t k = 0; k < p.depth; ++k) {
    for (int64_t i = 0; i < kDotRows; ++i) {
      for (int64_t j = 0; j < kDotColumns; ++j) sums[i][j] += static_cast<uint32_t>(a[i][k] * b[j][k]);
    }
  }
  for (int64_t i = 0; i < std::min(kDotRows, p.rows - row); ++i) {
    std::copy_n(sums[i], std::min(kDotColumns, p.columns - column), p.c + (row + i) * p.columns + column);
  }
}

// `a` and `b` are stacks of as many matrices.
View emit_integer_product(Binder& binder, const View& a, const View& b, const Ints& shape) {
  const int64_t batch_axes = a.rank() - 2;
  const IntegerProduct sizes = {
      .rows = a.shape[batch_axes], .columns = shape.back(), .depth = a.shape.back()};
  const int64_t across = divide_up(sizes.columns, kDotColumns);
  const int64_t bands = divide_up(sizes.rows, kDotBandRows);
  View result = binder.allocate(shape, DType::i32);
  const int64_t strips = result.size() / (sizes.rows * sizes.columns) * bands * across;
  const int64_t cycles = std::min(sizes.rows, kDotBandRows) * kDotColumns * (sizes.depth / 8 + 2);
  const auto run = [=](const Frame& frame) {
    for_ranges(frame.pool(), strips, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t strip = begin; strip < end; ++strip) {
        const int64_t batch = strip / across / bands;
        IntegerProduct p = sizes;
        p.a = frame.at<int16_t>(0) + offset_of(a, batch_axes, batch);
        p.b = frame.at<int16_t>(1) + offset_of(b, batch_axes, batch);
        p.c = frame.at<uint32_t>(2) + batch * p.rows * p.columns;
        const int64_t first = strip / across % bands * kDotBandRows;
        for (int64_t row = first; row < std::min(first + kDotBandRows, p.rows); row += kDotRows) {
          if (cycles > kMostTaskCycles && signal_is_due()) return;
          multiply_tile(p, row, strip % across * kDotColumns);
        }
      }
    });
  };
  binder.emit("integer_matmul", {a, b, result}, run, 2 * result.size() * sizes.depth);
  return result;
}

}  // namespace

BindFunction lower_integer_matmul(Lowering& lowering, const ir::Node& node) {
  return [slots = lowering.slots(node.inputs()), transposed = node.attrs<ir::MatMulAttrs>().transpose_b](
             Binder& binder, const Ints& shape) {
    const View a = emit_centered(binder, slots[0], slots[2], false);
    const View b = emit_centered(binder, slots[1], slots[3], !transposed);
    if (b.rank() == 2) {
      const Ints matrix = {product(shape) / shape.back(), a.shape.back()};
      return emit_integer_product(binder, {a.buffer, a.offset, a.dtype, matrix, dense_strides(matrix)}, b,
                                  shape);
    }
    return emit_integer_product(binder, a.stacked_as(shape), b.stacked_as(shape), shape);
  };
}

}  // namespace sprat::cpu
