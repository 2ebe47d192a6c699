#include "backends/cpu/pack.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/line_transform.h"
#include "backends/cpu/pack_narrow.h"
#include "backends/cpu/parallel.h"
#include "base/arithmetic.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

void pack_matrix(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, float* packed) {
  const int64_t depth = source.shape()[0];
  const int64_t columns = source.shape()[1];
  // A few rows at a time, so that the source is read nearly in order.
  constexpr int64_t kBand = 16;
  for_ranges(pool, divide_up(depth, kBand), kBand * columns, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin * kBand; k < std::min(depth, end * kBand); k += kBand) {
      for (int64_t column = 0; column < columns; column += kPanel) {
        pack_panel(kernels, source.bytes().data() + (k * columns + column) * kFloat,
                   std::min(kBand, depth - k), columns, std::min(kPanel, columns - column), 1,
                   packed + column * depth + k * kPanel);
      }
    }
  });
}

void pack_filters(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, float* packed) {
  const int64_t filters = source.shape()[1];
  const int64_t channels = source.shape()[2];
  const int64_t taps = source.shape()[3];
  const int64_t depth = channels * taps;
  const int64_t panels = divide_up(filters, kPanel);
  for_ranges(pool, source.shape()[0] * panels, depth * kPanel, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t filter = index % panels * kPanel;
      const int64_t count = std::min(kPanel, filters - filter);
      const std::byte* from = source.bytes().data() + (index / panels * filters + filter) * depth * kFloat;
      float* panel = packed + index * depth * kPanel;
      if (taps == 1) {
        pack_panel(kernels, from, depth, 1, count, depth, panel);
        continue;
      }
      constexpr int64_t kBand = 128;
      float rows[kBand][kPanel];
      for (int64_t k = 0, channel = 0, tap = 0; k < depth; ++k) {
        if (k % kBand == 0)
          pack_panel(kernels, from + k * kFloat, std::min(kBand, depth - k), 1, count, depth, rows[0]);
        std::memcpy(panel + (tap * channels + channel) * kPanel, rows[k % kBand], sizeof(rows[0]));
        if (++tap == taps) {
          tap = 0;
          ++channel;
        }
      }
    }
  });
}

void pack_winograd(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, WeightLayout layout,
                   float* packed) {
  constexpr int64_t kTaps = 9;
  constexpr int64_t kBand = 16;
  const int64_t filters = source.shape()[0];
  const int64_t channels = source.shape()[1];
  const int64_t panel_floats = points_of(layout) * channels * kPanel;
  for_ranges(pool, divide_up(filters, kPanel), panel_floats, [&](int64_t begin, int64_t end) {
    float taps[kBand * kTaps * kPanel];
    for (int64_t panel = begin; panel < end; ++panel) {
      for (int64_t channel = 0; channel < channels; channel += kBand) {
        const int64_t count = std::min(kBand, channels - channel);
        pack_panel(kernels, source.bytes().data() + (panel * kPanel * channels + channel) * kTaps * kFloat,
                   count * kTaps, 1, std::min(kPanel, filters - panel * kPanel), channels * kTaps, taps);
        kernels.winograd_for(side_of(layout))
            .filters(taps, count, packed + panel * panel_floats + channel * kPanel, channels * kPanel);
      }
    }
  });
}

void pack_winograd_line(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, float* packed) {
  const int64_t filters = source.shape()[1];
  const int64_t channels = source.shape()[2];
  const int64_t taps = source.shape()[3];
  const int64_t runs = divide_up(taps, kLineSide);
  const int64_t point_floats = runs * channels * kPanel;
  const auto pack_run = [&](int64_t panel, int64_t run, int64_t channel) {
    float rows[kLineSide][kPanel] = {};
    const int64_t first = (panel * kPanel * channels + channel) * taps + run * kLineSide;
    pack_panel(kernels, source.bytes().data() + first * kFloat,
               std::min<int64_t>(kLineSide, taps - run * kLineSide), 1,
               std::min(kPanel, filters - panel * kPanel), channels * taps, rows[0]);
    for (int point = 0; point < kLinePoints; ++point) {
      const float* factors = kLine.filter[point];
      float* to = packed + (panel * kLinePoints + point) * point_floats + (run * channels + channel) * kPanel;
      for (int64_t i = 0; i < kPanel; ++i)
        to[i] = factors[0] * rows[0][i] + factors[1] * rows[1][i] + factors[2] * rows[2][i] +
                factors[3] * rows[3][i];
    }
  };
  for_ranges(pool, divide_up(filters, kPanel) * channels, runs * 200, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      for (int64_t run = 0; run < runs; ++run) pack_run(index / channels, run, index % channels);
    }
  });
}

}  // namespace

void pack_weight(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, WeightLayout layout,
                 std::span<std::byte> packed) {
  auto* floats = reinterpret_cast<float*>(packed.data());
  const std::span<const std::byte> bytes = source.bytes();
  switch (layout) {
    case WeightLayout::in_place: return;
    case WeightLayout::matrix: return pack_matrix(kernels, pool, source, floats);
    case WeightLayout::filters: return pack_filters(kernels, pool, source, floats);
    case WeightLayout::winograd2:
    case WeightLayout::winograd4: return pack_winograd(kernels, pool, source, layout, floats);
    case WeightLayout::winograd_line: return pack_winograd_line(kernels, pool, source, floats);
    case WeightLayout::plain:
      copy_checking_signal(bytes.data(), std::ssize(bytes), packed.data());
      std::memset(packed.data() + bytes.size(), 0, packed.size() - bytes.size());
      return;
    case WeightLayout::depthwise:
      std::memset(packed.data(), 0, packed.size());
      kernels.transpose(bytes.data(), source.shape()[1], source.shape()[0], source.shape()[1], floats,
                        round_up(source.shape()[0], kPanel));
      return;
    default:
      std::memset(packed.last(kAlignment).data(), 0, kAlignment);
      return pack_narrow(kernels, pool, source, layout, packed.data());
  }
}

void pack_panel(const KernelSet& kernels, const void* matrix, int64_t depth, int64_t depth_stride,
                int64_t columns, int64_t column_stride, float* panel) {
  // Half a megabyte of panel, after which a signal is heard.
  constexpr int64_t kDepthAtOnce = 8192;
  if (depth > kDepthAtOnce) {
    for (int64_t k = 0; k < depth; k += kDepthAtOnce) {
      if (signal_is_due()) return check_signal();
      pack_panel(kernels, static_cast<const std::byte*>(matrix) + k * depth_stride * kFloat,
                 std::min(kDepthAtOnce, depth - k), depth_stride, columns, column_stride, panel + k * kPanel);
    }
    return;
  }
  if (columns < kPanel) std::fill_n(panel, depth * kPanel, 0.0F);
  if (column_stride != 1 && columns > 1)
    return kernels.transpose(matrix, column_stride, columns, depth, panel, kPanel);
  for (int64_t k = 0; k < depth; ++k) {
    const std::byte* row = static_cast<const std::byte*>(matrix) + k * depth_stride * kFloat;
    // A size that the compiler knows makes the copy a few moves.
    columns == kPanel ? std::memcpy(panel + k * kPanel, row, kPanel * kFloat)
                      : std::memcpy(panel + k * kPanel, row, columns * kFloat);
  }
}

}  // namespace sprat::cpu
