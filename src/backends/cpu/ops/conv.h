// The ways to compute a convolution. All tensors are channels-last.
#pragma once

#include "backends/cpu/ops/epilogue.h"
#include "backends/cpu/ops/window.h"

namespace sprat::cpu {

struct Convolution {
  View input;
  /// For the depthwise way, what may stand in for the elements of `input`.
  std::optional<RowSource> source;
  Ints result_shape;
  std::vector<Slide> slides;
  int64_t groups = 1;
  /// Packed for the way chosen: in `weights`, or if that is null in `packed` by an earlier call.
  const float* weights = nullptr;
  View packed;
  BoundEpilogue epilogue;
  int64_t flops = 0;
};

/// Any convolution, as a product that reads its windows in place. Weights as WeightLayout::filters.
/// Elements of int32 are pairs, as in ProductBlock.
View emit_direct_conv(Binder& binder, const Convolution& conv);

/// Whether the node has one channel a group, or a few in a way that the same
/// kernel handles.
bool suits_depthwise(const ir::Node& node);
/// If the only reader of `value` is a depthwise convolution that can take it from a RowSource: how many of
/// its rows that needs at once. Else 0.
int64_t rows_read_at_once(const ir::Value* value);
/// Whether so many rows of a picture of this shape stay in a core's cache.
bool rows_stay_in_cache(const Ints& shape, int64_t rows);
/// Weights as WeightLayout::depthwise.
View emit_depthwise_conv(Binder& binder, const Convolution& conv);

/// For a node with constant weights: whether Winograd's way can compute it.
bool suits_winograd(const ir::Node& node);
/// For such a node: the side of the tile with which that way is quickest, or 0 if the direct one is.
int64_t choose_winograd_side(const ir::Node& node);
/// Weights as WeightLayout::winograd2 or winograd4.
View emit_winograd_conv(Binder& binder, const Convolution& conv, int64_t side);

// The same for a sequence, with weights as WeightLayout::winograd_line.
bool suits_winograd_line(const ir::Node& node);
bool repays_winograd_line(const ir::Node& node);
View emit_winograd_line_conv(Binder& binder, const Convolution& conv);

}  // namespace sprat::cpu
