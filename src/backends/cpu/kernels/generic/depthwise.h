// Depthwise convolutions: a vector of channels at a time, for a run of neighbouring pixels that share their
// loads. A narrow group, which would leave most of a product's tile empty, is a few such sums in turn.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"

namespace sprat::cpu {
namespace {

// The sums, a row of the widest window and one input fill sixteen registers.
constexpr int kPixelRun = 7;

template <int Group, int Member, int... Lane>
inline Vec spread_member(Vec x, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(x, x, (Lane / Group * Group + Member)...);
}

// For each of a vector of channels, the `member`th channel of its group.
template <int Group>
[[gnu::always_inline]] inline Vec load_member(const float* pixel, int64_t channel, int member,
                                              int64_t lanes) {
  if constexpr (Group >= kLanes) {
    return splat(pixel[(channel & -Group) + member]);
  } else {
    Vec x = load(pixel + channel, lanes);
    with_constant<Group>(member + 1,
                         [&](auto count) { x = spread_member<Group, count.value - 1>(x, Lanes{}); });
    return x;
  }
}

// `Checked` is for a run that reaches the padding or the row's end.
template <int Width, int Stride, int Group, bool Checked>
[[gnu::always_inline]] inline void depthwise_run(const DepthwiseRow& row, int64_t x, int64_t channel,
                                                 int64_t lanes, uint32_t columns_inside,
                                                 const Bounds& bounds) {
  const int64_t channels = row.channels;
  const int64_t tap_stride = pieces(channels, kPanel) * kPanel;
  // A run walks across its pixels, which the processor's own prefetcher does not follow. So each vector of
  // channels fetches its share of the next run's input, in the rows that no earlier output row has read.
  constexpr int64_t kShare = kPixelRun * Stride;
  const int64_t ahead =
      ((x + kPixelRun) * Stride + Width - Stride - row.padding) * channels + channel * kShare;
#pragma GCC unroll 2
  for (int y = 1; y <= Stride; ++y) {
    if (!row.fetches_ahead || y > row.window_rows) break;
#pragma GCC unroll 16
    for (int64_t i = 0; i < kShare * kLanes; i += kPanel) {
      __builtin_prefetch(row.inputs[row.window_rows - y] + ahead + i);
    }
  }
  const Vec bias = row.bias ? load(row.bias + channel) : Vec{};
  Vec sums[kPixelRun];
#pragma GCC unroll 8
  for (Vec& sum : sums) sum = bias;

  const auto add_member = [&](int member) __attribute__((always_inline)) {
    const float* weights = row.weights + member * row.group_weight_stride + channel;
    const int64_t start = (x * Stride - row.padding) * channels;
    for (int64_t y = 0; y < row.window_rows; ++y) {
      const float* line = row.inputs[y];
      Vec taps[Width];
#pragma GCC unroll 8
      for (int t = 0; t < Width; ++t, weights += tap_stride) taps[t] = load(weights);
      int64_t at = start;
#pragma GCC unroll 32
      for (int column = 0; column < (kPixelRun - 1) * Stride + Width; ++column, at += channels) {
        if (Checked && !(columns_inside >> column & 1)) continue;
        const Vec input = load_member<Group>(line + at, channel, member, lanes);
#pragma GCC unroll 8
        for (int p = 0; p < kPixelRun; ++p) {
          const int t = column - p * Stride;
          if (t >= 0 && t < Width) sums[p] = fma(input, taps[t], sums[p]);
        }
      }
    }
  };
  if constexpr (Group >= kLanes) {
    for (int member = 0; member < Group; ++member) add_member(member);
  } else {
    // Unrolled, because a shuffle's pattern must be a constant.
#pragma GCC unroll 8
    for (int member = 0; member < Group; ++member) add_member(member);
  }

  float* output = row.output + x * channels + channel;
  const int64_t pixels = row.output_width - x;
#pragma GCC unroll 8
  for (int p = 0; p < kPixelRun; ++p, output += channels) {
    if (!Checked || p < pixels) store(output, clamp(sums[p], bounds.low, bounds.high), lanes);
  }
}

template <int Width, int Stride, int Group>
[[gnu::noinline, gnu::flatten]] void strided_row(const DepthwiseRow& arguments, const Bounds& bounds) {
  const DepthwiseRow row = arguments;  // A copy, which no store can change.
  constexpr int kColumns = (kPixelRun - 1) * Stride + Width;
  const int64_t whole = row.channels / kLanes * kLanes;
  for (int64_t x = 0; x < row.output_width; x += kPixelRun) {
    const int64_t first = x * Stride - row.padding;
    const auto columns_below = [&](int64_t limit) {
      return limit > first ? (uint32_t{1} << at_most(limit - first, kColumns)) - 1 : 0;
    };
    const uint32_t inside = columns_below(row.input_width) & ~columns_below(0);
    if (inside == (uint32_t{1} << kColumns) - 1 && x + kPixelRun <= row.output_width) {
      for (int64_t c = 0; c < whole; c += kLanes)
        depthwise_run<Width, Stride, Group, false>(row, x, c, kLanes, 0, bounds);
    } else {
      for (int64_t c = 0; c < whole; c += kLanes)
        depthwise_run<Width, Stride, Group, true>(row, x, c, kLanes, inside, bounds);
    }
    if (whole < row.channels)
      depthwise_run<Width, Stride, Group, true>(row, x, whole, row.channels % kLanes, inside, bounds);
  }
}

template <int Width, int Group>
void depthwise_row(const DepthwiseRow& row, const Bounds& bounds) {
  row.stride == 1 ? strided_row<Width, 1, Group>(row, bounds) : strided_row<Width, 2, Group>(row, bounds);
}

[[gnu::flatten]] inline void depthwise_row_of_any_window(const DepthwiseRow& row, const Bounds& bounds) {
  const int64_t tap_stride = pieces(row.channels, kPanel) * kPanel;
  for (int64_t x = 0; x < row.output_width; ++x) {
    const int64_t first = x * row.stride - row.padding;
    const int64_t begin = first < 0 ? pieces(-first, row.dilation) : 0;
    const int64_t end = first < row.input_width
                            ? at_most(pieces(row.input_width - first, row.dilation), row.window_width)
                            : 0;
    each_vector(row.channels, [&](int64_t c, auto n) {
      Vec sum = row.bias ? load(row.bias + c) : Vec{};
      for (int64_t y = 0; y < row.window_rows; ++y) {
        for (int64_t t = begin; t < end; ++t) {
          const float* input = row.inputs[y] + (first + t * row.dilation) * row.channels;
          sum = fma(load(input + c, n), load(row.weights + (y * row.window_width + t) * tap_stride + c), sum);
        }
      }
      store(row.output + x * row.channels + c, clamp(sum, bounds.low, bounds.high), n);
    });
  }
}

inline void depthwise(const DepthwiseRow& row) {
  const Epilogue& epilogue = row.epilogue;
  const bool in_registers = fits_registers(epilogue) && epilogue.residual == nullptr;
  const Bounds bounds = in_registers ? bounds_of(epilogue) : bounds_of({});
  const int64_t width = row.window_width;
  if (row.group_width == 4) {
    depthwise_row<3, 4>(row, bounds);
  } else if (row.group_width == 8) {
    depthwise_row<3, 8>(row, bounds);
  } else if (row.dilation == 1 && row.stride <= 2 && (width == 3 || width == 5 || width == 7)) {
    with_constant<3>(width / 2, [&](auto radius) { depthwise_row<2 * radius.value + 1, 1>(row, bounds); });
  } else {
    depthwise_row_of_any_window(row, bounds);
  }
  if (!in_registers) finish({row.output, row.channels, row.output_width, row.channels}, epilogue);
}

}  // namespace
}  // namespace sprat::cpu
