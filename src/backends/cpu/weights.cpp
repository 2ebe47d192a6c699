#include "backends/cpu/weights.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/parallel.h"
#include "base/arithmetic.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

int64_t side_of(WeightLayout layout) { return layout == WeightLayout::winograd2 ? 2 : 4; }
int64_t points_of(WeightLayout layout) { return (side_of(layout) + 2) * (side_of(layout) + 2); }

int64_t packed_bytes(const ir::Tensor& source, WeightLayout layout) {
  const ir::Ints& shape = source.shape();
  switch (layout) {
    case WeightLayout::plain: return round_up(static_cast<int64_t>(source.bytes().size()), kPanel * kFloat);
    case WeightLayout::in_place: return 0;
    case WeightLayout::matrix: return shape[0] * round_up(shape[1], kPanel) * kFloat;
    case WeightLayout::filters: return shape[0] * round_up(shape[1], kPanel) * shape[2] * shape[3] * kFloat;
    case WeightLayout::depthwise: return round_up(shape[0], kPanel) * shape[1] * kFloat;
    case WeightLayout::winograd2:
    case WeightLayout::winograd4: return round_up(shape[0], kPanel) * shape[1] * points_of(layout) * kFloat;
  }
  internal_error("unknown weight layout");
}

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

void pack_one(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, WeightLayout layout,
              std::span<std::byte> packed) {
  auto* floats = reinterpret_cast<float*>(packed.data());
  const std::span<const std::byte> bytes = source.bytes();
  switch (layout) {
    case WeightLayout::in_place: return;
    case WeightLayout::matrix: return pack_matrix(kernels, pool, source, floats);
    case WeightLayout::filters: return pack_filters(kernels, pool, source, floats);
    case WeightLayout::winograd2:
    case WeightLayout::winograd4: return pack_winograd(kernels, pool, source, layout, floats);
    case WeightLayout::plain:
      copy_checking_signal(bytes.data(), std::ssize(bytes), packed.data());
      std::memset(packed.data() + bytes.size(), 0, packed.size() - bytes.size());
      return;
    case WeightLayout::depthwise:
      std::memset(packed.data(), 0, packed.size());
      kernels.transpose(bytes.data(), source.shape()[1], source.shape()[0], source.shape()[1], floats,
                        round_up(source.shape()[0], kPanel));
      return;
  }
}

}  // namespace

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

WeightId Weights::request(const ir::Tensor& source, WeightLayout layout) {
  const auto next = static_cast<WeightId>(entries_.size());
  const auto [entry, added] =
      requested_.try_emplace({source.bytes().data(), source.dtype(), source.shape(), layout}, next);
  if (added) entries_.push_back({source, layout});
  return entry->second;
}

std::vector<WeightLayout> Weights::settled_layouts(const ir::Tensor& source) const {
  std::vector<WeightLayout> layouts;
  const std::byte* address = source.bytes().data();
  for (auto entry = requested_.lower_bound({address, DType{}, {}, WeightLayout{}});
       entry != requested_.end() && std::get<0>(entry->first) == address; ++entry) {
    if (static_cast<size_t>(entry->second) < settled_)
      layouts.push_back(std::get<WeightLayout>(entry->first));
  }
  return layouts;
}

int64_t Weights::total_bytes() const {
  int64_t total = memory_.size();
  for (const Entry& entry : entries_) total += entry.source ? std::ssize(entry.source->bytes()) : 0;
  return total;
}

void Weights::pack(const KernelSet& kernels, ThreadPool& pool) {
  requested_.clear();
  int64_t total = 0;
  for (const Entry& entry : entries_) total += packed_bytes(*entry.source, entry.layout);
  // Its pages become resident only as they are filled.
  memory_ = Memory(total);
  std::byte* next = memory_.data();
  for (Entry& entry : entries_) {
    if (entry.layout == WeightLayout::in_place) {
      entry.packed = entry.source->bytes().data();
      continue;
    }
    check_signal();
    const int64_t bytes = packed_bytes(*entry.source, entry.layout);
    if (bytes > 0) pack_one(kernels, pool, *entry.source, entry.layout, {next, static_cast<size_t>(bytes)});
    entry.packed = next;
    next += bytes;
    entry.source->evict();
    entry.source.reset();
  }
}

}  // namespace sprat::cpu
