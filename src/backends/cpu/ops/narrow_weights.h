// Which products read weights of fewer than 32 bits, and in what layout.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/lowering.h"

namespace sprat::cpu {

/// Whether it is an integer product or convolution whose weights can be packed ahead of a run.
bool has_packed_integers(const ir::Node& node);

/// For a product or a convolution of floats: the nodes that widen or dequantise its weights, if its kernel
/// does that work itself.
std::vector<const ir::Node*> nodes_inside_weights(const ir::Node& node);

struct NarrowWeights {
  /// Of those that kernels read alike, the first.
  WeightLayout layout{};
  WeightId packed{};
  bool is_signed = false;
  ir::Rounding rounding = ir::Rounding::none;

  /// Of a product of integers.
  std::optional<Slot> a_zero_point;
  /// Of those, or the only one of weights in blocks.
  std::optional<Slot> b_zero_points;

  // Of weights in blocks.
  int64_t block_size = 0;
  std::optional<WeightId> scales;
  bool scales_are_halves = false;
  std::optional<WeightId> zero_points;
};

/// Nothing if the node's weights are to be floats. It is an integer one only if has_packed_integers().
std::optional<NarrowWeights> request_narrow_weights(Lowering& lowering, const ir::Node& node);

}  // namespace sprat::cpu
