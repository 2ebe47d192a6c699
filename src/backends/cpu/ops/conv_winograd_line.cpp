// Winograd's convolution for sequences. The taps are taken four at a time. A tile of four outputs meets its
// next four taps at the next tile, so each tile is transformed once, and each point is a short convolution of
// tiles. With a dilation, that many sequences are interleaved.
#include "backends/cpu/kernels/line_transform.h"
#include "backends/cpu/ops/conv.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

class LineConv {
  enum Operand : uint8_t { kInput, kBias, kResidual, kResult, kScratch };

 public:
  LineConv(const KernelSet& kernels, const Convolution& conv, const View& input)
      : kernels_(&kernels),
        weights_(conv.weights),
        epilogue_(conv.epilogue),
        slide_(conv.slides[0]),
        input_(input),
        channels_(input.shape.back()),
        filters_(conv.result_shape.back()),
        tiles_(divide_up(slide_.output, kLineSide * slide_.dilation) * slide_.dilation),
        // One more cache line keeps neighbouring tiles in different sets.
        tile_stride_(kLinePoints * round_up(channels_, kPanel) + kPanel) {
    for (int64_t tap = 0; tap < slide_.taps; tap += kLineSide)
      segment_offsets_.push_back(tap / kLineSide * slide_.dilation * tile_stride_);
  }

  int64_t scratch_floats() const {
    return kBlockTiles * (kProductStride + tile_stride_) + segment_offsets_.back();
  }

  void operator()(const Frame& frame) const {
    const int64_t blocks = divide_up(tiles_, kBlockTiles);
    frame.pool().parallel_for(input_.shape[0] * blocks, [&](int64_t task, int thread) {
      const int64_t first = task % blocks * kBlockTiles;
      run_block(frame, task / blocks, first, std::min(kBlockTiles, tiles_ - first),
                frame.at(kScratch) + thread * scratch_floats());
    });
  }

 private:
  // Eight strips of rows share each load of the weights, and their points still fit the second cache.
  static constexpr int64_t kBlockTiles = 48;
  static constexpr int64_t kChunk = 64;
  static constexpr int64_t kProductStride = kLinePoints * kChunk + kPanel;

  int64_t first_output_of(int64_t tile) const {
    return tile / slide_.dilation * kLineSide * slide_.dilation + tile % slide_.dilation;
  }

  // Null in the padding.
  const float* pixel_at(const Frame& frame, int64_t sequence, int64_t output, int64_t tap) const {
    const int64_t position = output + tap * slide_.dilation - slide_.before;
    if (position < 0 || position >= slide_.input) return nullptr;
    return frame.at(kInput) + sequence * input_.strides[0] + position * input_.strides[1];
  }

  void run_block(const Frame& frame, int64_t sequence, int64_t first, int64_t count, float* products) const {
    float* points = products + kBlockTiles * kProductStride;
    const int64_t point_stride = round_up(channels_, kPanel);
    for (int64_t i = 0; i < count + segment_offsets_.back() / tile_stride_; ++i) {
      const int64_t output = first_output_of(first + i);
      const float* pixels[kLinePoints];
      for (int tap = 0; tap < kLinePoints; ++tap) pixels[tap] = pixel_at(frame, sequence, output, tap);
      kernels_->line_input(pixels, channels_, points + i * tile_stride_, point_stride);
    }
    const int64_t point_floats = std::ssize(segment_offsets_) * channels_ * kPanel;
    for (int64_t filter = 0; filter < filters_; filter += kChunk) {
      ProductBlock block = {.rows = count,
                            .columns = std::min(kChunk, filters_ - filter),
                            .a_stride = tile_stride_,
                            .segment_offsets = segment_offsets_.data(),
                            .segments = std::ssize(segment_offsets_),
                            .depth = channels_,
                            .panel_stride = kLinePoints * point_floats,
                            .c_stride = kProductStride};
      const auto weights_from = [&](int64_t column) {
        return weights_ + column / kPanel * block.panel_stride;
      };
      for (int64_t point = 0; point < kLinePoints; ++point) {
        if (signal_is_due()) return;
        block.a = points + point * point_stride;
        block.b = weights_from(filter) + point * point_floats;
        block.next_b = point + 1 < kLinePoints
                           ? block.b + point_floats
                           : weights_from(filter + kChunk < filters_ ? filter + kChunk : 0);
        block.c = products + point * kChunk;
        kernels_->multiply(block);
      }
      for (int64_t i = 0; i < count; ++i)
        write_tile(frame, sequence, first_output_of(first + i), filter, products + i * kProductStride);
    }
  }

  void write_tile(const Frame& frame, int64_t sequence, int64_t output, int64_t filter,
                  const float* products) const {
    if (output >= slide_.output) return;
    const int64_t row = sequence * slide_.output + output;
    LineOutput tile = {
        .points = products,
        .point_stride = kChunk,
        .bias = frame.at(kBias) ? frame.at(kBias) + filter : nullptr,
        .output = frame.at(kResult) + row * filters_ + filter,
        .output_stride = slide_.dilation * filters_,
        .rows = std::min<int64_t>(kLineSide, divide_up(slide_.output - output, slide_.dilation)),
        .columns = std::min(kChunk, filters_ - filter),
        .epilogue = epilogue_.at(frame.at(kResidual), row, filter)};
    tile.epilogue.residual_stride *= slide_.dilation;
    if (kernels_->line_output(tile)) return;
    // An infinity or a NaN has spread over the tile, beyond the windows that hold it.
    for (int64_t i = 0; i < tile.rows && !signal_is_due(); ++i) {
      float sums[kChunk];
      for (int64_t c = 0; c < tile.columns; ++c)
        sums[c] = by_definition(frame, sequence, output + i * slide_.dilation, filter + c);
      constexpr float kOne = 1;
      kernels_->finish(sums, 1, tile.columns,
                       {.scales = &kOne,
                        .bias = tile.bias,
                        .epilogue = epilogue_.at(frame.at(kResidual), row + i * slide_.dilation, filter),
                        .output = reinterpret_cast<std::byte*>(tile.output + i * tile.output_stride)});
    }
  }

  // The taps are recovered from the polynomial's values at 0, 1, -1 and infinity.
  float by_definition(const Frame& frame, int64_t sequence, int64_t output, int64_t filter) const {
    const int64_t point_floats = std::ssize(segment_offsets_) * channels_ * kPanel;
    float sum = 0;
    for (int64_t tap = 0; tap < slide_.taps; ++tap) {
      const float* pixel = pixel_at(frame, sequence, output, tap);
      const float* u = weights_ + filter / kPanel * kLinePoints * point_floats +
                       tap / kLineSide * channels_ * kPanel + filter % kPanel;
      for (int64_t c = 0; pixel != nullptr && c < channels_; ++c, u += kPanel) {
        const auto value_at = [&](int point) { return u[point * point_floats] / kLine.filter[point][0]; };
        const float last = u[(kLinePoints - 1) * point_floats];
        const float taps[kLineSide] = {value_at(0), (value_at(1) - value_at(2)) / 2 - last,
                                       (value_at(1) + value_at(2)) / 2 - value_at(0), last};
        sum += pixel[c] * taps[tap % kLineSide];
      }
    }
    return sum;
  }

  const KernelSet* kernels_;
  const float* weights_;
  BoundEpilogue epilogue_;
  Slide slide_;
  View input_;
  int64_t channels_;
  int64_t filters_;
  int64_t tiles_;
  int64_t tile_stride_;
  Ints segment_offsets_;
};

}  // namespace

bool suits_winograd_line(const ir::Node& node) {
  // Each block transforms this many tiles of the next one again.
  constexpr int64_t kLongestReach = 48;
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  return attrs.groups == 1 && attrs.strides == Ints{1} && attrs.dilations[0] <= kLongestReach &&
         node.input(1)->constant()->size() > 0 &&
         (node.input(1)->shape()[2].value() - 1) / kLineSide * attrs.dilations[0] <= kLongestReach;
}

bool repays_winograd_line(const ir::Node& node) {
  const ir::Ints& weight = node.input(1)->constant()->shape();
  const ir::Dim& length = node.output()->shape()[node.attrs<ir::ConvAttrs>().channels_last ? 1 : 2];
  // A short sequence waits for the larger weights. Where a run decides, it is taken to be long if the layer
  // is narrow, as it is towards the end of a network that makes sound.
  constexpr int64_t kLeastLength = 384;
  constexpr int64_t kNarrowLayer = 1 << 15;
  if (length.is_constant() ? length.value() < kLeastLength : weight[0] * weight[1] > kNarrowLayer)
    return false;
  // In products, for each output, channel and filter.
  const double products =
      1.0 * kLinePoints / kLineSide * static_cast<double>(divide_up(weight[2], kLineSide));
  const double transforms = 24 / static_cast<double>(weight[0]) + 24 / static_cast<double>(weight[1]);
  return products + transforms < 0.85 * static_cast<double>(weight[2]);
}

View emit_winograd_line_conv(Binder& binder, const Convolution& conv) {
  const View input = conv.input.strides.back() == 1 ? conv.input : binder.dense(conv.input);
  const LineConv call(binder.kernels(), conv, input);
  View result = binder.allocate(conv.result_shape);
  binder.emit("winograd_line",
              {input, conv.epilogue.bias, conv.epilogue.residual, result,
               binder.allocate({binder.threads(), call.scratch_floats()})},
              call, conv.flops);
  return result;
}

}  // namespace sprat::cpu
