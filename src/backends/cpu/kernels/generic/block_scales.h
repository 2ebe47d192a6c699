// Reading the scales and zero points of weights that are quantised in blocks.
#pragma once

#include "backends/cpu/kernels/generic/strip.h"

namespace sprat::cpu {
namespace {

/// For block `index`, and the `vector`th vector from `column`, which starts a panel.
inline int64_t place_in_table(const BlockScales& blocks, int64_t index, int64_t column, int vector) {
  return (column + vector / kPanelVectors * kPanel) * blocks.count + index * kPanel +
         vector % kPanelVectors * int64_t{kLanes};
}

inline Vec scales_at(const BlockScales& blocks, int64_t place) {
  return blocks.halves ? widen_halves(blocks.scales + 2 * place) : load(blocks.scales + 4 * place);
}

inline Bits zero_points_at(const BlockScales& blocks, int64_t place) {
  if (!blocks.many_zero_points) return splat_bits((*blocks.zero_points ^ blocks.flip) - blocks.excess);
  return (load_bytes(blocks.zero_points + place, kLanes) ^ blocks.flip) - blocks.excess;
}

}  // namespace
}  // namespace sprat::cpu
