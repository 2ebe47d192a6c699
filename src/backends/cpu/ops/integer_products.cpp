// Products and convolutions of 8-bit integers whose weights only a run provides. Both operands become 16-bit
// integers less their zero points, whose products never saturate. Two neighbours along the summed axis are
// one 32-bit element, so the blocks, windows and panels are those of floats.
#include <algorithm>

#include "backends/cpu/ops/conv.h"
#include "backends/cpu/ops/matmul.h"
#include "backends/cpu/ops/quantization.h"
#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

// With its top bit flipped, an int8 reads as a uint8 that is 128 larger, which a difference does not show.
uint8_t flip_for(const View& x) { return x.dtype == DType::i8 ? 0x80 : 0; }

inline void center_row(const uint8_t* x, int64_t x_step, const uint8_t* zeros, int64_t zero_step,
                       uint8_t flip, int64_t count, int16_t* __restrict y) {
  const auto with = [&](int64_t step, int64_t other_step) {
    for (int64_t i = 0; i < count; ++i)
      y[i] = static_cast<int16_t>((x[i * step] ^ flip) - (zeros[i * other_step] ^ flip));
  };
  x_step == 1 && zero_step == 0 ? with(1, 0) : with(x_step, zero_step);
}

// From [..., depth] to [..., pairs].
View emit_centered(Binder& binder, const View& x, const View& zeros) {
  const int64_t last = x.rank() - 1;
  const int64_t depth = x.shape[last];
  Ints shape = x.shape;
  shape[last] = divide_up(depth, 2);
  View result = binder.allocate(shape, DType::i32);
  if (x.size() == 0) return result;
  binder.emit("center", {x, zeros, result}, [=](const Frame& frame) {
    for_ranges(frame.pool(), x.size() / depth, depth + 32, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        int16_t* y = frame.at<int16_t>(2) + row * round_up(depth, 2);
        center_row(frame.at<uint8_t>(0) + offset_of(x, last, row), x.strides[last],
                   frame.at<uint8_t>(1) + offset_of(zeros, last, row), zeros.strides[last], flip_for(x),
                   depth, y);
        if (depth % 2 != 0) y[depth] = 0;
      }
    });
  });
  return result;
}

// From [..., taps, depth, columns] to [..., panels, taps * pairs * kPanel].
View emit_centered_panels(Binder& binder, const View& x, const View& zeros) {
  const int64_t outer_axes = x.rank() - 3;
  const int64_t taps = x.shape[outer_axes];
  const int64_t depth = x.shape[outer_axes + 1];
  const int64_t columns = x.shape.back();
  const int64_t panels = divide_up(columns, kPanel);
  const int64_t tap_pairs = divide_up(depth, 2) * kPanel;
  Ints shape(x.shape.begin(), x.shape.begin() + outer_axes);
  shape.insert(shape.end(), {panels, taps * tap_pairs});
  View result = binder.allocate(shape, DType::i32);
  if (x.size() == 0) return result;
  const auto pack = [=](const Frame& frame, int64_t index) {
    const int64_t column = index / taps % panels * kPanel;
    const auto corner = [&](const View& view, int64_t operand) {
      return frame.at<uint8_t>(operand) + offset_of(view, outer_axes, index / taps / panels) +
             index % taps * view.strides[outer_axes] + column * view.strides.back();
    };
    const uint8_t* first = corner(x, 0);
    const uint8_t* first_zero = corner(zeros, 1);
    const int64_t count = std::min(kPanel, columns - column);
    int16_t* y = frame.at<int16_t>(2) + 2 * index * tap_pairs;
    for (int64_t k = 0; k < depth; k += 2, y += 2 * kPanel) {
      int16_t rows[2][kPanel] = {};
      for (int64_t row = k; row < std::min(k + 2, depth); ++row) {
        center_row(first + row * x.strides[outer_axes + 1], x.strides.back(),
                   first_zero + row * zeros.strides[outer_axes + 1], zeros.strides.back(), flip_for(x), count,
                   rows[row - k]);
      }
      for (int64_t i = 0; i < kPanel; ++i) {
        y[2 * i] = rows[0][i];
        y[2 * i + 1] = rows[1][i];
      }
    }
  };
  binder.emit("center", {x, zeros, result}, [=, count = result.size() / tap_pairs](const Frame& frame) {
    for_ranges(frame.pool(), count, 2 * tap_pairs, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) pack(frame, index);
    });
  });
  return result;
}

// A matrix, or a stack of them, as the weights of one tap.
View as_one_tap(const View& b, bool transposed) {
  View view = transposed ? b.with_last_two_swapped() : b;
  view.shape.insert(view.shape.end() - 2, 1);
  view.strides.insert(view.strides.end() - 2, 0);
  return view;
}

View emit_centered_filters(Binder& binder, Slot slot, Slot zero_point, int64_t groups) {
  const View weights = binder.dense(slot);
  const View zeros = binder.dense(zero_point);
  const Ints shape = {groups, weights.shape[0] / groups, weights.shape[1],
                      product(std::span(weights.shape).subspan(2))};
  const Ints zero_shape = zeros.size() == 1 ? Ints{} : Ints{groups, shape[1], 1, 1};
  const Ints order = {0, 3, 2, 1};
  return emit_centered_panels(binder, weights.reshaped(shape)->transposed(order),
                              zeros.reshaped(zero_shape)->broadcast(shape).transposed(order));
}

}  // namespace

BindFunction lower_integer_matmul(Lowering& lowering, const ir::Node& node) {
  return [slots = lowering.slots(node.inputs()), transposed = node.attrs<ir::MatMulAttrs>().transpose_b](
             Binder& binder, const Ints& shape) {
    const auto zeros_of = [&](size_t operand) {
      return binder.view(slots[operand + 2]).broadcast(binder.view(slots[operand]).shape);
    };
    const View a = emit_centered(binder, binder.view(slots[0]), zeros_of(0));
    const View b = emit_centered_panels(binder, as_one_tap(binder.view(slots[1]), transposed),
                                        as_one_tap(zeros_of(1), transposed));
    if (b.rank() == 2) return emit_product(binder, *a.as_rows(), b, nullptr, shape, {});
    return emit_product(binder, a.stacked_as(shape), b.stacked_as(shape), nullptr, shape, {});
  };
}

BindFunction lower_integer_conv(Lowering& lowering, const ir::Node& node) {
  return [slots = lowering.slots(node.inputs()), attrs = node.attrs<ir::ConvAttrs>()](Binder& binder,
                                                                                      const Ints& shape) {
    const Ints perm = to_channels_last(std::ssize(shape), attrs.channels_last);
    const Ints weight = binder.shape(slots[1]);
    View x = binder.view(slots[0]).transposed(perm);
    Ints paired = x.shape;
    paired.back() = attrs.groups * divide_up(weight[1], 2);
    // Each group gets whole pairs.
    x.shape.back() = weight[1];
    x.shape.insert(x.shape.end() - 1, attrs.groups);
    x.strides.insert(x.strides.end() - 1, weight[1] * x.strides.back());

    Convolution conv = {
        .input = *emit_centered(binder, x, binder.view(slots[2]).broadcast(x.shape)).reshaped(paired),
        .result_shape = permuted(shape, perm),
        .groups = attrs.groups,
        .packed = emit_centered_filters(binder, slots[1], slots[3], attrs.groups),
        .flops = 2 * product(shape) * product(std::span(weight).subspan(1))};
    conv.slides = slides_of(binder, attrs, Ints(weight.begin() + 2, weight.end()), paired, conv.result_shape);
    return emit_direct_conv(binder, conv).transposed(inverse_permutation(perm));
  };
}

}  // namespace sprat::cpu
