// Winograd's convolution: each tile of the input becomes a few points, each point is one product over the
// channels, and the products' results become a tile of the output. With 4 x 4 tiles that takes a quarter of
// the multiplications, and four times the weights.
#include "backends/cpu/ops/conv.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// Four strips of rows share each load of the weights, and their points still fit the second cache.
constexpr int64_t kBlockTiles = 24;
// The filters whose results are held at once: a whole tile of columns on every instruction set.
constexpr int64_t kChunkFilters = 64;

class WinogradConv {
  enum Operand : uint8_t { kInput, kBias, kResidual, kResult, kPoints, kProducts };

 public:
  WinogradConv(const Binder& binder, const Convolution& conv, int64_t side)
      : kernels_(&binder.kernels()),
        transforms_(&kernels_->winograd_for(side)),
        weights_(conv.weights),
        epilogue_(conv.epilogue),
        down_(conv.slides[0]),
        across_(conv.slides[1]),
        side_(side),
        points_((side + 2) * (side + 2)),
        channels_(conv.input.shape.back()),
        filters_(conv.result_shape.back()),
        tile_rows_(divide_up(down_.output, side)),
        tile_columns_(divide_up(across_.output, side)),
        tiles_(conv.result_shape[0] * tile_rows_ * tile_columns_),
        threads_(binder.threads()),
        by_block_(tiles_ >= 2 * threads_ * kBlockTiles),
        chunk_(by_block_ ? kChunkFilters : std::max(kernels_->tile_columns, kChunkFilters / 2)),
        chunks_(divide_up(filters_, chunk_)),
        blocks_(by_block_ ? round_up(tiles_ / kBlockTiles, threads_)
                          : std::min(divide_up(threads_, chunks_), divide_up(tiles_, kernels_->tile_rows))),
        block_tiles_(divide_up(tiles_, blocks_)) {}

  Ints points_shape() const { return {by_block_ ? threads_ * block_tiles_ : tiles_, tile_stride(channels_)}; }
  Ints products_shape() const { return {threads_, block_tiles_, tile_stride(chunk_)}; }

  void operator()(const Frame& frame) const {
    const auto first_tile = [&](int64_t block) { return tiles_ * block / blocks_; };
    const auto points_from = [&](int64_t tile) { return frame.at(kPoints) + tile * tile_stride(channels_); };
    if (by_block_) {
      return frame.pool().parallel_for(blocks_, [&](int64_t block, int thread) {
        float* points = points_from(thread * block_tiles_);
        transform(frame, first_tile(block), first_tile(block + 1), points);
        for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
          convolve(frame, first_tile(block), first_tile(block + 1), points, chunk, thread);
        }
      });
    }
    for_ranges(frame.pool(), tiles_, points_ * channels_ / 2,
               [&](int64_t begin, int64_t end) { transform(frame, begin, end, points_from(begin)); });
    frame.pool().parallel_for(blocks_ * chunks_, [&](int64_t task, int thread) {
      const int64_t begin = first_tile(task / chunks_);
      convolve(frame, begin, first_tile(task / chunks_ + 1), points_from(begin), task % chunks_, thread);
    });
  }

 private:
  // A tile's points lie together. One more cache line keeps neighbouring tiles in different sets.
  int64_t tile_stride(int64_t channels) const { return points_ * round_up(channels, kPanel) + kPanel; }

  WinogradTile tile_at(const Frame& frame, int64_t index) const {
    const int64_t picture = index / (tile_rows_ * tile_columns_);
    return {.picture = frame.at(kInput) + picture * down_.input * across_.input * channels_,
            .height = down_.input,
            .width = across_.input,
            .channels = channels_,
            .top = index / tile_columns_ % tile_rows_ * side_ - down_.before,
            .left = index % tile_columns_ * side_ - across_.before};
  }

  void transform(const Frame& frame, int64_t begin, int64_t end, float* points) const {
    for (int64_t index = begin; index < end; ++index, points += tile_stride(channels_)) {
      transforms_->input(tile_at(frame, index), points);
    }
  }

  void convolve(const Frame& frame, int64_t begin, int64_t end, const float* points, int64_t chunk,
                int thread) const {
    const int64_t first = chunk * chunk_;
    const int64_t count = std::min(chunk_, filters_ - first);
    const int64_t point_floats = channels_ * kPanel;
    const auto weights_from = [&](int64_t filter) {
      return weights_ + filter / kPanel * points_ * point_floats;
    };
    float* products = frame.at(kProducts) + thread * block_tiles_ * tile_stride(chunk_);

    ProductBlock block = {.rows = end - begin,
                          .columns = count,
                          .a_stride = tile_stride(channels_),
                          .depth = channels_,
                          .panel_stride = points_ * point_floats,
                          .c_stride = tile_stride(chunk_)};
    const bool is_long = block.rows * count * channels_ / 16 * points_ > kMostTaskCycles;
    for (int64_t point = 0; point < points_; ++point) {
      if ((is_long || point == 0) && signal_is_due()) return;
      block.a = points + point * round_up(channels_, kPanel);
      block.b = weights_from(first) + point * point_floats;
      block.next_b = point + 1 < points_ ? block.b + point_floats
                                         : weights_from(first + chunk_ < filters_ ? first + chunk_ : 0);
      block.c = products + point * chunk_;
      kernels_->multiply(block);
    }

    for (int64_t index = begin; index < end; ++index, products += tile_stride(chunk_)) {
      if (is_long && signal_is_due()) return;
      const WinogradTile tile = tile_at(frame, index);
      const int64_t row = tile.top + down_.before;
      const int64_t column = tile.left + across_.before;
      const int64_t pixel =
          (index / (tile_rows_ * tile_columns_) * down_.output + row) * across_.output + column;
      transforms_->output(tile, {.points = products,
                                 .point_stride = chunk_,
                                 .filters = count,
                                 .weights = weights_from(first),
                                 .bias = frame.at(kBias) ? frame.at(kBias) + first : nullptr,
                                 .output = frame.at(kResult) + pixel * filters_ + first,
                                 .rows = std::min(side_, down_.output - row),
                                 .columns = std::min(side_, across_.output - column),
                                 .output_width = across_.output,
                                 .pixel_stride = filters_,
                                 .epilogue = epilogue_.at(frame.at(kResidual), pixel, first)});
    }
  }

  const KernelSet* kernels_;
  const WinogradKernels* transforms_;
  const float* weights_;
  BoundEpilogue epilogue_;
  Slide down_;
  Slide across_;
  int64_t side_;
  int64_t points_;
  int64_t channels_;
  int64_t filters_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  int64_t tiles_;
  int64_t threads_;
  // A thread takes a block of tiles through all three phases. With too few blocks for that, all tiles are
  // transformed first and threads split the filters, so that each reads only its own weights.
  bool by_block_;
  int64_t chunk_;
  int64_t chunks_;
  int64_t blocks_;
  int64_t block_tiles_;
};

// Roughly, on one core that does 16 multiply-adds and reads 5 bytes from memory in a cycle. Side 1 is the
// direct way.
double estimated_cycles(int64_t side, const Ints& output, double channels, double filters) {
  const auto points = static_cast<double>((side + 2) * (side + 2));
  const double tiles = static_cast<double>(output[0]) * static_cast<double>(divide_up(output[1], side)) *
                       static_cast<double>(divide_up(output[2], side));
  const double weights = points * channels * filters;
  const double transforms = side == 1 ? 0 : tiles * points * (channels + filters + 32) * 0.6;
  return std::max(tiles * weights / 16, weights * sizeof(float) / 5) + transforms;
}

}  // namespace

bool suits_winograd(const ir::Node& node) {
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  const ir::Shape& weight = node.input(1)->shape();
  const Ints ones = {1, 1};
  return attrs.groups == 1 && attrs.strides == ones && attrs.dilations == ones && weight[2] == 3 &&
         weight[3] == 3;
}

int64_t choose_winograd_side(const ir::Node& node) {
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  const ir::Shape& weight = node.input(1)->shape();
  // Weights are packed before a dynamic size is known: assume one picture of middling size.
  const Ints perm = to_channels_last(4, attrs.channels_last);
  Ints output = {1, 28, 28};
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (const ir::Dim& size = node.output()->shape()[perm[axis]]; size.is_constant())
      output[axis] = size.value();
  }
  const auto cycles = [&](int64_t side) {
    return estimated_cycles(side, output, static_cast<double>(weight[1].value()),
                            static_cast<double>(weight[0].value()));
  };
  // A larger tile costs memory and precision, so it must be clearly quicker.
  constexpr double kClearly = 0.85;
  int64_t best = 1;
  for (const int64_t side : {2, 4}) {
    if (cycles(side) < kClearly * cycles(best)) best = side;
  }
  return best == 1 ? 0 : best;
}

View emit_winograd_conv(Binder& binder, const Convolution& conv, int64_t side) {
  const WinogradConv call(binder, conv, side);
  View result = binder.allocate(conv.result_shape);
  binder.emit(cat("winograd", side),
              {binder.dense(conv.input), conv.epilogue.bias, conv.epilogue.residual, result,
               binder.allocate(call.points_shape()), binder.allocate(call.products_shape())},
              call, conv.flops);
  return result;
}

}  // namespace sprat::cpu
