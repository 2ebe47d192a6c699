#include "backends/cpu/weight_layout.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/kernels/line_transform.h"
#include "backends/cpu/kernels/narrow_block.h"
#include "base/arithmetic.h"
#include "base/signal.h"
#include "ir/serialize.h"

namespace sprat::cpu {
namespace {

using backend::Packing;

constexpr std::array<std::string_view, 15> kLayoutNames = {
    "plain",     backend::kDenseLayout, "matrix",        "filters", "depthwise",
    "winograd2", "winograd4",           "winograd_line", "halves",  "single_bytes",
    "bfloats",   "rounded_bfloats",     "bytes",         "nibbles", "packed_nibbles"};
// Far above any vector's lanes, and low enough that rounding a size up to it cannot overflow.
constexpr int64_t kWidestPanel = 1024;
constexpr int64_t kLaneBytes = sizeof(float);

bool keeps_order(WeightLayout layout) {
  return layout == WeightLayout::plain || layout == WeightLayout::in_place;
}

bool is_winograd(WeightLayout layout) {
  return layout == WeightLayout::winograd2 || layout == WeightLayout::winograd4;
}

bool takes_type(WeightLayout narrow, DType dtype) {
  switch (narrow) {
    case WeightLayout::halves: return dtype == DType::f16 || dtype == DType::f32;
    case WeightLayout::bfloats: return dtype == DType::bf16 || dtype == DType::f32;
    case WeightLayout::rounded_bfloats: return dtype == DType::f32;
    default: return dtype == DType::i8 || dtype == DType::u8;
  }
}

bool halves_elements(WeightLayout layout, DType dtype) {
  return layout == WeightLayout::nibbles || (is_narrow(layout) && dtype == DType::f32);
}

// What a column has in one line of a panel.
int64_t lane_bytes(WeightLayout layout) {
  return layout == WeightLayout::single_bytes ? 1 : layout == WeightLayout::halves ? 2 : kLaneBytes;
}

int64_t lines_of(WeightLayout narrow, int64_t depth) {
  if (narrow == WeightLayout::bytes) return divide_up(depth, kDepthUnit) * (kDepthUnit / 4) + 1;
  return divide_up(depth, members_of(narrow));
}

bool is_possible(const Packing& packing, WeightLayout layout) {
  if (layout == WeightLayout::in_place) return packing.panel == 0;
  if (packing.panel < 1 || packing.panel > kWidestPanel) return false;
  if (layout == WeightLayout::plain) return true;
  const ir::Ints& shape = packing.shape;
  if (is_narrow(layout)) return takes_type(layout, packing.dtype) && (shape.size() == 2 || shape.size() == 4);
  const bool flat = layout == WeightLayout::matrix || layout == WeightLayout::depthwise;
  return packing.dtype == DType::f32 && shape.size() == (flat ? 2 : 4) &&
         (!is_winograd(layout) || (shape[2] == 3 && shape[3] == 3));
}

// Winograd's points count as taps, and the lines of a narrow layout as channels.
FilterSizes filter_sizes(WeightLayout layout, const ir::Ints& shape) {
  if (layout == WeightLayout::depthwise) return {.filters = shape[0], .taps = shape[1]};
  if (is_winograd(layout)) return {.filters = shape[0], .channels = shape[1], .taps = points_of(layout)};
  const FilterSizes sizes = source_sizes(shape);
  if (layout == WeightLayout::winograd_line)
    return {sizes.groups, sizes.filters, sizes.channels, kLinePoints * divide_up(sizes.taps, kLineSide)};
  if (!is_narrow(layout)) return sizes;
  return {sizes.groups, sizes.filters, lines_of(layout, sizes.channels * sizes.taps)};
}

// Calls `visit` with the byte offsets of each element, before and after packing.
template <class Visit>
void for_each_packed(const Packing& packing, const Visit& visit) {
  const WeightLayout layout = layout_of(packing);
  const auto [groups, filters, channels, taps] = filter_sizes(layout, packing.shape);
  const int64_t width = layout == WeightLayout::depthwise ? round_up(filters, packing.panel) : packing.panel;
  for (int64_t row = 0; row < groups * filters; ++row) {
    check_signal();
    const int64_t filter = row % filters;
    const int64_t panel = row / filters * divide_up(filters, width) + filter / width;
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t before = layout == WeightLayout::matrix ? channel * filters + filter
                                                              : (row * channels + channel) * taps + tap;
        const int64_t after = ((panel * taps + tap) * channels + channel) * width + filter % width;
        visit(before * lane_bytes(layout), after * lane_bytes(layout));
      }
    }
  }
}

}  // namespace

int64_t narrow_panel_bytes(WeightLayout layout, int64_t depth) {
  return lines_of(layout, depth) * lane_bytes(layout) * kPanel;
}

FilterSizes source_sizes(const ir::Ints& shape) {
  if (shape.size() == 2) return {.filters = shape[1], .channels = shape[0]};
  return {shape[0], shape[1], shape[2], shape[3]};
}

Packing packing_of(const ir::Tensor& source, WeightLayout layout) {
  return {.layout = std::string(name_of(layout)),
          .panel = layout == WeightLayout::in_place ? 0 : kPanel,
          .dtype = source.dtype(),
          .shape = keeps_order(layout) ? ir::Ints{source.size()} : source.shape()};
}

std::string_view name_of(WeightLayout layout) { return kLayoutNames.at(static_cast<size_t>(layout)); }

WeightLayout layout_of(const Packing& packing) {
  const auto* found = std::ranges::find(kLayoutNames, packing.layout);
  if (found == kLayoutNames.end()) ir::fail_unknown("layout of weights", packing.layout);
  return static_cast<WeightLayout>(found - kLayoutNames.begin());
}

int64_t packed_bytes(const Packing& packing) {
  const WeightLayout layout = layout_of(packing);
  if (!is_possible(packing, layout)) {
    fail_damaged("the layout ", packing.layout, " cannot hold ", packing.dtype, '[', join(packing.shape),
                 "] in panels of ", packing.panel);
  }
  const int64_t bytes = product(packing.shape) * size_of(packing.dtype);
  if (layout == WeightLayout::in_place || bytes == 0) return bytes;
  const int64_t panel_bytes = packing.panel * lane_bytes(layout);
  if (layout == WeightLayout::plain) return checked_multiply((bytes - 1) / panel_bytes + 1, panel_bytes);
  const auto [groups, filters, channels, taps] = filter_sizes(layout, packing.shape);
  const int64_t all =
      product(std::array{groups, divide_up(filters, packing.panel), channels, taps, panel_bytes});
  ensure(all >= (halves_elements(layout, packing.dtype) ? bytes / 2 : bytes),
         "a layout is too small for its constant");
  return is_narrow(layout) ? checked_add(all, -all & (kLineBytes - 1)) : all;
}

bool serves_as(const Packing& stored, const Packing& wanted) {
  return stored == wanted || (keeps_order(layout_of(stored)) && keeps_order(layout_of(wanted)) &&
                              packed_bytes(stored) >= packed_bytes(wanted));
}

bool can_repack(const Packing& from, const Packing& to) {
  const auto only_moves = [](WeightLayout layout) { return layout < WeightLayout::winograd2; };
  if (only_moves(layout_of(from)) && only_moves(layout_of(to))) return true;
  return from.layout == to.layout && from.shape == to.shape;
}

void repack(const Packing& from, const std::byte* weight, const Packing& to, std::byte* result) {
  const int64_t from_bytes = lane_bytes(layout_of(from));
  const int64_t to_bytes = lane_bytes(layout_of(to));
  Memory unpacked;
  const std::byte* elements = weight;
  if (!keeps_order(layout_of(from))) {
    unpacked = Memory(packed_bytes(from));
    for_each_packed(from, [&](int64_t before, int64_t after) {
      std::memcpy(unpacked.data() + before, weight + after, from_bytes);
    });
    elements = unpacked.data();
  }
  std::memset(result, 0, packed_bytes(to));
  if (keeps_order(layout_of(to)))
    return copy_checking_signal(elements, product(to.shape) * size_of(to.dtype), result);
  for_each_packed(
      to, [&](int64_t before, int64_t after) { std::memcpy(result + after, elements + before, to_bytes); });
}

}  // namespace sprat::cpu
