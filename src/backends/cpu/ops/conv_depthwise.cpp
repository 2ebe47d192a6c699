#include <cstring>

#include "backends/cpu/ops/blocking.h"
#include "backends/cpu/ops/conv.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// The kernel takes seven pixels at a time.
constexpr int64_t kLeastPixels = 7;
// The window's rows are listed on the stack.
constexpr int64_t kTallestWindow = 128;

// With several filters for each channel, a copy repeats the channels to match.
View input_for_each_filter(Binder& binder, const View& input, int64_t filters) {
  View repeated = input;
  repeated.shape.push_back(filters / input.shape.back());
  repeated.strides.push_back(0);
  return binder.dense(repeated);
}

// Each thread has scratch for a ring of the source's latest rows, and for sums on their way to be finished.
class DepthwiseConv {
 public:
  DepthwiseConv(const KernelSet& kernels, const Convolution& conv)
      : kernels_(&kernels),
        weights_(conv.weights),
        epilogue_(conv.epilogue),
        down_(conv.slides.size() == 2 ? conv.slides[0] : Slide()),
        rows_(conv.result_shape[0] * down_.output) {
    const int64_t channels = conv.result_shape.back();
    const Slide& across = conv.slides.back();
    sizes_ = {.fetches_ahead = !conv.source,
              .window_width = across.taps,
              .stride = across.stride,
              .dilation = across.dilation,
              .padding = across.before,
              .input_width = across.input,
              .output_width = across.output,
              .channels = channels,
              .group_width = conv.input.shape.back() / conv.groups,
              .group_weight_stride = down_.taps * across.taps * round_up(channels, kPanel)};
    row_cycles_ = across.output * channels * (down_.taps * across.taps * sizes_.group_width + 8) / 12 + 1;
    // A long row, as of a sound, is cut into pieces, between which a signal is heard.
    const int64_t pieces = std::max<int64_t>(row_cycles_ / kMostTaskCycles, 1);
    piece_pixels_ = round_up(divide_up(across.output, pieces), kLeastPixels);
    if (epilogue_.scale.buffer >= 0 || epilogue_.step.buffer >= 0)
      sums_floats_ = round_up(piece_pixels_ * channels, kPanel);
    if (!conv.source) return;
    compute_row_ = conv.source->compute;
    ring_rows_ = (down_.taps - 1) * down_.dilation + 1;
    ring_stride_ = round_up(across.input * channels, kPanel);
    row_cycles_ += conv.source->flops / 32 / rows_;
  }

  int64_t scratch_floats() const {
    return sums_floats_ + (ring_rows_ > 0 ? kRingHead + ring_rows_ * ring_stride_ : 0);
  }

  /// The operands are the epilogue's; the input, the packed weights and the scratch; then the source's.
  void operator()(const Frame& frame) const {
    const Frame own = frame.from(BoundEpilogue::kOperands);
    const auto scratch_of = [&](int thread) { return own.at(2) + thread * scratch_floats(); };
    for (int thread = 0; ring_rows_ > 0 && thread < frame.pool().threads(); ++thread)
      std::memset(scratch_of(thread) + sums_floats_, 0, sizeof(HeldRows));
    for_ranges(frame.pool(), rows_, row_cycles_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t index = begin; index < end; ++index) run_row(frame, index, scratch_of(thread));
    });
  }

 private:
  // In front of the ring. A thread's next task mostly goes on where its last one ended.
  struct HeldRows {
    int64_t first;
    int64_t end;
  };
  static constexpr int64_t kRingHead = kPanel;

  float* place_in_ring(float* ring, int64_t row) const {
    return ring + kRingHead + row % ring_rows_ * ring_stride_;
  }

  void fill_ring(const Frame& source, float* ring, int64_t first, int64_t end) const {
    HeldRows held;
    std::memcpy(&held, ring, sizeof(held));
    if (first < std::max(held.first, held.end - ring_rows_) || first > held.end) held = {first, first};
    for (; held.end < end; ++held.end) compute_row_(source, held.end, place_in_ring(ring, held.end));
    std::memcpy(ring, &held, sizeof(held));
  }

  void run_row(const Frame& frame, int64_t index, float* scratch) const {
    const Frame own = frame.from(BoundEpilogue::kOperands);
    const int64_t channels = sizes_.channels;
    const Slide::Taps taps = down_.taps_inside(index % down_.output);
    const int64_t top = index / down_.output * down_.input + taps.position;
    if (ring_rows_ > 0 && taps.count > 0)
      fill_ring(own.from(3), scratch + sums_floats_, top, top + (taps.count - 1) * down_.dilation + 1);
    const float* inputs[kTallestWindow];
    for (int64_t y = 0; y < taps.count; ++y) {
      const int64_t line = top + y * down_.dilation;
      inputs[y] = ring_rows_ > 0 ? place_in_ring(scratch + sums_floats_, line)
                                 : own.at(0) + line * sizes_.input_width * channels;
    }

    DepthwiseRow row = sizes_;
    row.inputs = inputs;
    row.window_rows = taps.count;
    row.weights =
        (weights_ ? weights_ : own.at(1)) + taps.first * sizes_.window_width * round_up(channels, kPanel);
    for (int64_t x = 0; x < sizes_.output_width; x += piece_pixels_) {
      if (x > 0 && signal_is_due()) return;
      row.padding = sizes_.padding - x * sizes_.stride;
      row.output_width = std::min(piece_pixels_, sizes_.output_width - x);
      const Finishing how = epilogue_.finishing(frame, channels, index * sizes_.output_width + x, 0);
      if (sums_floats_ == 0) {
        row.bias = how.bias;
        row.epilogue = how.epilogue;
      }
      row.output = sums_floats_ == 0 ? reinterpret_cast<float*>(how.output) : scratch;
      kernels_->depthwise(row);
      if (sums_floats_ > 0) kernels_->finish(scratch, row.output_width, channels, how);
    }
  }

  const KernelSet* kernels_;
  const float* weights_;
  BoundEpilogue epilogue_;
  Slide down_;
  int64_t rows_;
  DepthwiseRow sizes_;
  int64_t row_cycles_;
  int64_t piece_pixels_;
  int64_t sums_floats_ = 0;
  decltype(RowSource::compute) compute_row_;
  int64_t ring_rows_ = 0;
  int64_t ring_stride_ = 0;
};

}  // namespace

bool suits_depthwise(const ir::Node& node) {
  const auto& attrs = node.attrs<ir::ConvAttrs>();
  if (!ir::is_static(node.input(1)->shape())) return false;
  const Ints weight = ir::to_ints(node.input(1)->shape());
  if (attrs.groups == 1 || attrs.strides.empty() || attrs.strides.size() > 2) return false;
  if (attrs.strides.size() == 2 && weight[2] > kTallestWindow) return false;
  const int64_t width = weight[1];
  return width == 1 || ((width == 4 || width == 8) && weight[0] == attrs.groups * width &&
                        weight.back() == 3 && attrs.strides.back() <= 2 && attrs.dilations.back() == 1);
}

int64_t rows_read_at_once(const ir::Value* value) {
  const ir::Node* reader = value->only_user();
  if (reader == nullptr || reader->op() != ir::Op::conv || reader->input(0) != value || value->rank() != 4 ||
      value->dtype() != DType::f32 || !suits_depthwise(*reader)) {
    return 0;
  }
  const auto& attrs = reader->attrs<ir::ConvAttrs>();
  const Ints weight = ir::to_ints(reader->input(1)->shape());
  if (!attrs.channels_last || weight[0] != attrs.groups * weight[1] || attrs.dilations[0] > kTallestWindow)
    return 0;
  return (weight[2] - 1) * attrs.dilations[0] + 1;
}

bool rows_stay_in_cache(const Ints& shape, int64_t rows) {
  return shape[2] * shape[3] <= 2 * kCacheFloats / rows;
}

View emit_depthwise_conv(Binder& binder, const Convolution& conv) {
  const DepthwiseConv call(binder.kernels(), conv);
  const View input =
      conv.source ? View() : input_for_each_filter(binder, conv.input, conv.result_shape.back());
  View result = binder.allocate(conv.result_shape, conv.epilogue.dtype);
  std::vector<View> operands = conv.epilogue.operands(result);
  operands.insert(
      operands.end(),
      {input, conv.packed,
       call.scratch_floats() > 0 ? binder.allocate({binder.threads(), call.scratch_floats()}) : View()});
  if (conv.source)
    operands.insert(operands.end(), conv.source->operands.begin(), conv.source->operands.end());
  binder.emit(conv.source ? conv.source->kernel + "+depthwise" : "depthwise", operands, call,
              conv.flops + (conv.source ? conv.source->flops : 0));
  return result;
}

}  // namespace sprat::cpu
