#include <algorithm>

#include "backends/vulkan/ops/product.h"

namespace sprat::vulkan {
namespace {

// Neighbouring pixels share their loads, if the window is narrow enough to be held in registers.
constexpr int64_t kDepthwisePixels = 4;
constexpr int64_t kWidestSharedWindow = 7;

// `b` is [z, y, x, 1, channels].
void emit_depthwise(Binder& binder, const Product& conv) {
  const Window& window = *conv.window;
  Views all = conv.operands;
  all[kB] = packed_in_quads(binder, all[kB], 0);
  const Window::Axis& across = window.axes.back();
  const bool shares = across.dilation == 1 && across.size <= kWidestSharedWindow &&
                      across.stride < across.size && across.stride <= 2;

  Window part;
  const auto cut = [&](const Piece& piece) {
    Views views = all;
    for (size_t slot = 0; slot < views.size(); ++slot)
      views[slot] = cut_view(views[slot], piece, slot == kB ? 0 : slot == kA ? 1 : kOuterAxes, true);
    part = window.cut(piece, 1, views[kA]);
    return views;
  };
  const int64_t work = kWorkOfAMove + 4 * window.taps();
  for_each_piece(
      binder.traits(), all[kResult].shape, work, cut, [&](const Piece& piece, const Views& /*tried*/) {
        const Ints& size = piece.size;
        const int64_t pixels = shares ? kDepthwisePixels : 1;
        Launch launch = {
            .shader = conv.is_integer() ? Shader::depthwise_integer : Shader::depthwise,
            .name = "depthwise",
            .operands = cut(piece),
            .shape = size,
            .ragged = 1U << kB,
            .invocations = size[0] * size[1] * size[2] * divide_up(size[3], pixels) * divide_up(size[4], 4),
            .work = work};
        conv.epilogue.write(launch);
        for (const int64_t constant : {pixels, shares ? across.size : 1, shares ? across.stride : 1})
          launch.constants.push_back(constant);
        part.write(launch.words);
        launch.words.integer(round_up(all[kB].shape.back(), 4));
        binder.emit(std::move(launch));
      });
}

// From [..., groups * channels] to [1, 1, 1, groups, ..., channels].
View by_groups(View view, int64_t groups) {
  view.shape.back() /= groups;
  view.strides.insert(view.strides.begin(), {0, 0, 0, view.strides.back() * view.shape.back()});
  view.shape.insert(view.shape.begin(), {1, 1, 1, groups});
  return view;
}

}  // namespace

View bind_conv(Binder& binder, const FusedProduct& fused, const ir::Value* value) {
  const auto& attrs = fused.head->attrs<ir::ConvAttrs>();
  View x = as_pictures(binder.view(fused.a), attrs.channels_last);
  // The few channels of a photograph are read where they lie.
  if (x.strides.back() != 1 && x.shape.back() % 4 == 0) x = dense_copy(binder, x);
  const View weight = binder.view(fused.b);
  View result =
      allocate_pictures(binder, binder.shape(value), binder.storage_for(value), attrs.channels_last);

  Product conv = {
      .name = fused.a_zero ? "integer_conv" : "conv",
      .operands = epilogue_operands(binder, fused, result,
                                    [&](const View& view) { return as_pictures(view, attrs.channels_last); }),
      .epilogue = Epilogue(fused),
      .window = Window(binder, attrs, std::span(weight.shape).subspan(2), x)};
  if (conv.window->taps() > kMostTaps)
    fail(ErrorCode::unsupported, "its window has more than ", kMostTaps,
         " elements; pin the node to the CPU");
  conv.operands[kA] = x;
  conv.operands[kB] = as_pictures(weight, false).transposed({1, 2, 3, 4, 0});
  if (weight.shape[0] == attrs.groups && weight.shape[1] == 1) {
    emit_depthwise(binder, conv);
    return result;
  }
  for (View& operand : conv.operands) operand = by_groups(std::move(operand), attrs.groups);
  if (conv.window->is_pointwise()) conv.window.reset();
  emit_product(binder, conv);
  return result;
}

}  // namespace sprat::vulkan
