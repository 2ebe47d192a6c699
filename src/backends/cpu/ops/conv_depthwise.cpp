#include "backends/cpu/ops/conv.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// The kernel takes seven pixels at a time.
constexpr int64_t kLeastPixels = 7;

// With several filters for each channel, a copy repeats the channels to match.
View input_for_each_filter(Binder& binder, const View& input, int64_t filters) {
  View repeated = input;
  repeated.shape.push_back(filters / input.shape.back());
  repeated.strides.push_back(0);
  return binder.dense(repeated);
}

}  // namespace

bool suits_depthwise(const ir::Node& node) {
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  if (!ir::is_static(node.input(1)->shape())) return false;
  const Ints weight = ir::to_ints(node.input(1)->shape());
  if (attrs.groups == 1 || attrs.strides.empty() || attrs.strides.size() > 2) return false;
  const int64_t width = weight[1];
  return width == 1 || ((width == 4 || width == 8) && weight[0] == attrs.groups * width &&
                        weight.back() == 3 && attrs.strides.back() <= 2 && attrs.dilations.back() == 1);
}

View emit_depthwise_conv(Binder& binder, const Convolution& conv) {
  const int64_t channels = conv.result_shape.back();
  const View input = input_for_each_filter(binder, conv.input, channels);
  View result = binder.allocate(conv.result_shape);
  const Slide down = conv.slides.size() == 2 ? conv.slides[0] : Slide();
  const Slide across = conv.slides.back();
  const DepthwiseRow sizes = {.input_row_stride = down.dilation * across.input * channels,
                              .window_width = across.taps,
                              .stride = across.stride,
                              .dilation = across.dilation,
                              .padding = across.before,
                              .input_width = across.input,
                              .output_width = across.output,
                              .channels = channels,
                              .group_width = conv.input.shape.back() / conv.groups,
                              .group_weight_stride = down.taps * across.taps * round_up(channels, kPanel)};
  const int64_t row_cycles =
      across.output * channels * (down.taps * across.taps * sizes.group_width + 8) / 12 + 1;
  // A long row, as of a sound, is cut into pieces, between which a signal is heard.
  const int64_t pieces = std::max<int64_t>(row_cycles / kMostTaskCycles, 1);
  const int64_t piece_pixels = round_up(divide_up(across.output, pieces), kLeastPixels);
  binder.emit(
      "depthwise", {input, conv.epilogue.bias, conv.epilogue.residual, result, conv.packed},
      [=, &kernels = binder.kernels(), constant = conv.weights, epilogue = conv.epilogue,
       rows = conv.result_shape[0] * down.output](const Frame& frame) {
        for_ranges(frame.pool(), rows, row_cycles, [&](int64_t begin, int64_t end) {
          const float* weights = constant ? constant : frame.at(4);
          DepthwiseRow row = sizes;
          row.bias = frame.at(1);
          for (int64_t index = begin; index < end; ++index) {
            const Slide::Taps taps = down.taps_inside(index % down.output);
            row.input =
                frame.at(0) + (index / down.output * down.input + taps.position) * across.input * channels;
            row.weights = weights + taps.first * across.taps * round_up(channels, kPanel);
            row.window_rows = taps.count;
            for (int64_t x = 0; x < across.output; x += piece_pixels) {
              if (x > 0 && signal_is_due()) return;
              row.padding = across.before - x * across.stride;
              row.output_width = std::min(piece_pixels, across.output - x);
              row.epilogue = epilogue.at(frame.at(2), index * across.output + x, 0);
              row.output = frame.at(3) + (index * across.output + x) * channels;
              kernels.depthwise(row);
            }
          }
        });
      },
      conv.flops);
  return result;
}

}  // namespace sprat::cpu
