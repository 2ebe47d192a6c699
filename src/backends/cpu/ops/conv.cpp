// Chooses how a convolution is computed, and packs its weights for that.
#include "backends/cpu/ops/conv.h"

#include <array>

#include "backends/cpu/copy.h"
#include "backends/cpu/ops/blocking.h"
#include "backends/cpu/ops/narrow_product.h"
#include "backends/cpu/ops/ops.h"

namespace sprat::cpu {
namespace {

// Weights that only a run provides are brought to WeightLayout::filters by copies.
View emit_packed_filters(Binder& binder, Slot slot, int64_t groups) {
  const View weights = binder.dense(slot);
  const int64_t filters = weights.shape[0] / groups;
  const int64_t channels = weights.shape[1];
  const int64_t taps = product(std::span(weights.shape).subspan(2));
  const int64_t panels = divide_up(filters, kPanel);
  const View padded = emit_padded(binder, *weights.reshaped({groups, filters, channels, taps}), {0, 0, 0, 0},
                                  {0, panels * kPanel - filters, 0, 0});
  return binder.dense(padded.reshaped({groups, panels, kPanel, channels, taps})->transposed({0, 1, 4, 3, 2}));
}

// The same for WeightLayout::depthwise.
View emit_packed_depthwise(Binder& binder, Slot slot) {
  const View weights = binder.dense(slot);
  const int64_t filters = weights.shape[0];
  return binder.dense(emit_padded(binder,
                                  weights.reshaped({filters, weights.size() / filters})->transposed({1, 0}),
                                  {0, 0}, {0, round_up(filters, kPanel) - filters}));
}

WeightLayout choose_layout(const ir::Node& node, const Lowering& lowering) {
  if (suits_depthwise(node)) return WeightLayout::depthwise;
  // Winograd's transform of the weights is too much work for each run.
  const ir::Tensor* filters = node.input(1)->constant();
  if (filters != nullptr && suits_winograd_line(node)) {
    const std::array ways = {WeightLayout::filters, WeightLayout::winograd_line};
    return lowering.weights().choose(
        *filters, ways.at(!lowering.no_winograd && repays_winograd_line(node) ? 1 : 0), ways);
  }
  if (filters == nullptr || !suits_winograd(node)) return WeightLayout::filters;
  const int64_t side = lowering.no_winograd ? 0 : choose_winograd_side(node);
  const std::array ways = {WeightLayout::filters, WeightLayout::winograd2, WeightLayout::winograd4};
  return lowering.weights().choose(*filters, ways.at(side / 2), ways);
}

ir::Tensor shaped_for(WeightLayout layout, const ir::Tensor& weights, int64_t groups) {
  const Ints& shape = weights.shape();
  const int64_t taps = product(std::span(shape).subspan(2));
  switch (layout) {
    case WeightLayout::winograd_line:
    case WeightLayout::filters: return weights.reshaped({groups, shape[0] / groups, shape[1], taps});
    case WeightLayout::depthwise: return weights.reshaped({shape[0], shape[1] * taps});
    default: return weights;
  }
}

// A 1 x 1 convolution whose result would leave the cache before a depthwise one reads it.
bool repays_deferring(const Convolution& conv, int64_t rows_at_once, int threads) {
  // The rows at the edge of a thread's share are computed twice.
  constexpr int64_t kLeastShare = 6;
  const auto is_pointwise = [](const Slide& slide) {
    return slide.taps == 1 && slide.stride == 1 && slide.output == slide.input;
  };
  const Ints& shape = conv.result_shape;
  if (rows_at_once == 0 || conv.groups != 1 || conv.epilogue.residual.buffer >= 0 ||
      !std::ranges::all_of(conv.slides, is_pointwise) || !conv.input.is_dense()) {
    return false;
  }
  const int64_t weights = conv.input.shape.back() * shape.back();
  return product(shape) / threads > kCacheFloats && weights <= kCacheFloats / 2 &&
         rows_stay_in_cache(shape, rows_at_once) &&
         (threads == 1 || shape[0] * shape[1] / threads >= kLeastShare * (rows_at_once - 1));
}

RowSource pointwise_rows(const KernelSet& kernels, const Convolution& conv) {
  const int64_t depth = conv.input.shape.back();
  const ProductBlock sizes = {.rows = conv.result_shape[2],
                              .columns = conv.result_shape[3],
                              .a_stride = depth,
                              .depth = depth,
                              .b = conv.weights,
                              .panel_stride = depth * kPanel,
                              .c_stride = conv.result_shape[3],
                              .epilogue = conv.epilogue.settings};
  return {"conv",
          {conv.input, conv.epilogue.bias},
          conv.flops,
          [sizes, &kernels](const Frame& frame, int64_t row, float* result) {
            ProductBlock block = sizes;
            block.a = frame.at(0) + row * sizes.rows * sizes.depth;
            block.bias = frame.at(1);
            block.c = result;
            kernels.multiply(block);
          }};
}

View emit_conv(Binder& binder, const Convolution& conv, WeightLayout layout) {
  switch (layout) {
    case WeightLayout::depthwise: return emit_depthwise_conv(binder, conv);
    case WeightLayout::winograd2: return emit_winograd_conv(binder, conv, 2);
    case WeightLayout::winograd4: return emit_winograd_conv(binder, conv, 4);
    case WeightLayout::winograd_line: return emit_winograd_line_conv(binder, conv);
    default: return emit_direct_conv(binder, conv);
  }
}

}  // namespace

BindFunction lower_conv(Lowering& lowering, const Group& group) {
  const ir::Node& node = *group.front();
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  const WeightLayout layout =
      node.op() == ir::Op::conv ? choose_layout(node, lowering) : WeightLayout::filters;
  const std::optional<NarrowWeights> narrow =
      layout == WeightLayout::filters ? request_narrow_weights(lowering, node) : std::nullopt;
  std::optional<WeightId> weights;
  Slot weight_slot{};
  if (const ir::Tensor* constant = node.input(1)->constant(); constant && !narrow) {
    weights = lowering.weights().request(shaped_for(layout, *constant, attrs.groups), layout);
  } else if (!narrow) {
    weight_slot = lowering.slot(node.input(1));
  }

  const auto head = [=, x = lowering.slot(node.input(0)), weight_type = node.input(1)->shape(),
                     result = lowering.slot(group.back()->output()),
                     rows_at_once = attrs.channels_last ? rows_read_at_once(group.back()->output()) : 0](
                        Binder& binder, const Ints& shape, const BoundEpilogue& epilogue) {
    const Ints perm = to_channels_last(std::ssize(shape), attrs.channels_last);
    const Ints weight_shape = binder.evaluate(weight_type);
    Convolution conv = {.input = binder.view(x).transposed(perm),
                        .source = binder.take_deferred(x),
                        .result_shape = permuted(shape, perm),
                        .groups = attrs.groups,
                        .epilogue = epilogue,
                        .flops = 2 * product(shape) * product(std::span(weight_shape).subspan(1))};
    conv.slides = slides_of(binder, attrs, Ints(weight_shape.begin() + 2, weight_shape.end()),
                            conv.input.shape, conv.result_shape);
    const bool defers = layout == WeightLayout::filters && shape == binder.shape(result) &&
                        repays_deferring(conv, rows_at_once, binder.threads());
    if (narrow && defers) return binder.defer(result, narrow_rows(binder, conv, *narrow));
    if (narrow) return emit_narrow_product(binder, conv, *narrow).transposed(inverse_permutation(perm));
    if (weights) {
      conv.weights = binder.weights().floats(*weights);
    } else if (layout == WeightLayout::depthwise) {
      conv.packed = emit_packed_depthwise(binder, weight_slot);
    } else {
      conv.packed = emit_packed_filters(binder, weight_slot, attrs.groups);
    }
    if (weights && defers) return binder.defer(result, pointwise_rows(binder.kernels(), conv));
    return emit_conv(binder, conv, layout).transposed(inverse_permutation(perm));
  };
  return with_epilogue(lowering, group, head);
}

}  // namespace sprat::cpu
