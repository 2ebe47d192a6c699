#include <algorithm>
#include <array>

#include "host/primitives.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

// A batch of pictures of any spatial rank, with channels first or last.
struct Pictures {
  Pictures(Sizes shape, bool channels_last)
      : spatial(shape.subspan(channels_last ? 1 : 2, shape.size() - 2)) {
    const PerAxis all = dense_layout(shape).strides;
    const size_t channel_axis = channels_last ? shape.size() - 1 : 1;
    channels = shape[channel_axis];
    batch_stride = all[0];
    channel_stride = all[channel_axis];
    std::copy_n(all.begin() + (channels_last ? 1 : 2), spatial.size(), strides.begin());
  }

  Sizes spatial;
  PerAxis strides{};
  int64_t channels;
  int64_t batch_stride;
  int64_t channel_stride;
};

// Of the taps `origin + t * dilation` with 0 <= t < window, how many lie below `limit`.
int64_t taps_below(int64_t limit, int64_t origin, int64_t dilation, int64_t window) {
  return limit <= origin ? 0 : std::min(window, (limit - origin - 1) / dilation + 1);
}

// The taps of one window that fall on the data. Padding is skipped, so it costs nothing however wide.
struct Window {
  PerAxis counts{};
  Layout in_data;
  Layout in_weight;
  // Counts of taps for averages, which need no more range or precision than a double has.
  double on_data = 1;
  double on_data_or_padding = 1;
};

// Calls `visit(window, row)` for each batch and position of the result; `row` is its channels there.
template <class Attrs, class Visit>
void for_each_window(const Attrs& attrs, Sizes size, const PerAxis& weight_strides, const Pictures& x,
                     const Array& y, const Visit& visit) {
  const Pictures result(y.shape, attrs.channels_last);
  PerAxis position{};
  for (int64_t batch = 0; batch < y.shape[0]; ++batch) {
    do {
      Window window;
      window.counts.fill(1);
      window.in_data.start = batch * x.batch_stride;
      Row row = {batch * result.batch_stride, result.channel_stride};
      for (size_t axis = 0; axis < size.size(); ++axis) {
        row.start += position[axis] * result.strides[axis];
        const int64_t dilation = attrs.dilations[axis];
        const int64_t origin = position[axis] * attrs.strides[axis] - attrs.before[axis].value();
        const int64_t padded_end = x.spatial[axis] + attrs.after[axis].value();
        const int64_t first = taps_below(0, origin, dilation, size[axis]);
        const int64_t count = taps_below(x.spatial[axis], origin, dilation, size[axis]) - first;
        window.counts[axis] = count;
        window.on_data *= static_cast<double>(count);
        window.on_data_or_padding *=
            static_cast<double>(taps_below(padded_end, origin, dilation, size[axis]));
        if (count == 0) continue;
        window.in_data.start += (origin + first * dilation) * x.strides[axis];
        window.in_data.strides[axis] = count > 1 ? dilation * x.strides[axis] : 0;
        window.in_weight.start += first * weight_strides[axis];
        window.in_weight.strides[axis] = weight_strides[axis];
      }
      visit(window, row);
    } while (advance(position, result.spatial));
  }
}

template <class Wide>
void conv_as(const ir::ConvAttrs& attrs, Operands operands, const Array& y) {
  const Pictures x(operands[0].shape, attrs.channels_last);
  const Pictures weight(operands[1].shape, false);
  const std::byte* x_data = operands[0].data;
  const std::byte* weight_data = operands[1].data;
  const int64_t filters = operands[1].shape[0];
  const int64_t filters_a_group = filters / attrs.groups;
  const Dot<Wide> dot = dot_for<Wide>(y.dtype);
  std::array<Wide, kBlock> block;
  Wide* sums = block.data();
  SignalMeter meter;

  for_each_window(attrs, weight.spatial, weight.strides, x, y, [&](const Window& window, Row row) {
    Rows taps({window.counts.data(), x.spatial.size()}, std::array{window.in_data, window.in_weight}, 1);
    for (int64_t first = 0; first < filters; first += kBlock) {
      const int64_t count = std::min(kBlock, filters - first);
      meter.add(count);
      std::fill_n(sums, count, 0);
      if (operands.size() > 2) load(operands[2], {first}, count, sums);
      while (weight.channels > 0 && taps.next()) {
        const int64_t pixel = taps[0].start;
        const int64_t tap = taps[1].start;
        for (int64_t i = 0; i < count; ++i) {
          meter.add(weight.channels);
          const int64_t filter = first + i;
          const Row in_x = {pixel + filter / filters_a_group * weight.channels * x.channel_stride,
                            x.channel_stride};
          const Row in_weight = {tap + filter * weight.batch_stride, weight.channel_stride};
          sums[i] = plus(sums[i], dot(x_data, in_x, weight_data, in_weight, weight.channels));
        }
      }
      store(y, row.from(first), count, sums);
    }
  });
}

template <class X, class W>
void integer_conv_as(const ir::ConvAttrs& attrs, Operands operands, const Array& y) {
  const Pictures x(operands[0].shape, attrs.channels_last);
  const Pictures weight(operands[1].shape, false);
  const auto* x_data = reinterpret_cast<const X*>(operands[0].data);
  const auto* weight_data = reinterpret_cast<const W*>(operands[1].data);
  const X x_zero = *reinterpret_cast<const X*>(operands[2].data);
  const auto* weight_zeros = reinterpret_cast<const W*>(operands[3].data);
  const int64_t filters = operands[1].shape[0];
  SignalMeter meter;

  for_each_window(attrs, weight.spatial, weight.strides, x, y, [&](const Window& window, Row row) {
    Rows taps({window.counts.data(), x.spatial.size()}, std::array{window.in_data, window.in_weight}, 1);
    for (int64_t filter = 0; filter < filters; ++filter) {
      meter.add();
      const W weight_zero = weight_zeros[operands[3].shape.empty() ? 0 : filter];
      const int64_t first_channel = filter / (filters / attrs.groups) * weight.channels;
      uint32_t sum = 0;  // Unsigned, so that it wraps.
      while (weight.channels > 0 && taps.next()) {
        meter.add(weight.channels);
        const Row in_x = {taps[0].start + first_channel * x.channel_stride, x.channel_stride};
        const Row in_weight = {taps[1].start + filter * weight.batch_stride, weight.channel_stride};
        for (int64_t i = 0; i < weight.channels; ++i) {
          sum += static_cast<uint32_t>((x_data[in_x.at(i)] - x_zero) *
                                       (weight_data[in_weight.at(i)] - weight_zero));
        }
      }
      reinterpret_cast<uint32_t*>(y.data)[row.at(filter)] = sum;
    }
  });
}

template <class Wide>
void pool_as(const ir::PoolAttrs& attrs, const ConstArray& input, const Array& y) {
  const Pictures x(input.shape, attrs.channels_last);
  const bool is_max = attrs.kind == ir::PoolKind::max;
  const Wide identity = is_max ? least_of<Wide>(y.dtype) : 0;
  std::array<Wide, kBlock> results;
  std::array<Wide, kBlock> pixel;
  SignalMeter meter;

  for_each_window(attrs, attrs.window, {}, x, y, [&](const Window& window, Row row) {
    Rows taps({window.counts.data(), x.spatial.size()}, {&window.in_data, 1}, 1);
    const double divisor = attrs.count_padding ? window.on_data_or_padding : window.on_data;
    for (int64_t first = 0; first < x.channels; first += kBlock) {
      const int64_t count = std::min(kBlock, x.channels - first);
      meter.add(count);
      std::fill_n(results.begin(), count, identity);
      while (taps.next()) {
        meter.add(count);
        load(input, Row{taps[0].start, x.channel_stride}.from(first), count, pixel.data());
        for (int64_t i = 0; i < count; ++i) {
          results[i] = is_max ? greater(results[i], pixel[i]) : plus(results[i], pixel[i]);
        }
      }
      if constexpr (std::is_floating_point_v<Wide>) {
        for (int64_t i = 0; !is_max && i < count; ++i) results[i] /= divisor;
      }
      store(y, row.from(first), count, results.data());
    }
  });
}

}  // namespace

void conv(const ir::ConvAttrs& attrs, Operands operands, const Array& y) {
  visit_wide(y.dtype, [&]<class Wide>(Wide) { conv_as<Wide>(attrs, operands, y); });
}

void integer_conv(const ir::ConvAttrs& attrs, Operands operands, const Array& y) {
  const bool weight_signed = operands[1].dtype == DType::i8;
  if (operands[0].dtype == DType::i8) {
    (weight_signed ? integer_conv_as<int8_t, int8_t> : integer_conv_as<int8_t, uint8_t>)(attrs, operands, y);
  } else {
    (weight_signed ? integer_conv_as<uint8_t, int8_t> : integer_conv_as<uint8_t, uint8_t>)(attrs, operands,
                                                                                           y);
  }
}

void pool(const ir::PoolAttrs& attrs, const ConstArray& x, const Array& y) {
  visit_wide(attrs.kind == ir::PoolKind::max ? y.dtype : DType::f64,
             [&]<class Wide>(Wide) { pool_as<Wide>(attrs, x, y); });
}

}  // namespace sprat::host
