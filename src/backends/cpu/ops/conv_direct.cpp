// A convolution as a product with a row for each output pixel. A row is not gathered into a buffer: it is
// a list of segments of the input, and where taps are adjacent a whole row of the window is one segment.
#include "backends/cpu/copy.h"
#include "backends/cpu/ops/blocking.h"
#include "backends/cpu/ops/conv.h"

namespace sprat::cpu {
namespace {

// Copying the input into a margin of zeros costs little beside the products, and spares the kernel all
// tests of bounds.
View padded_input(Binder& binder, const Convolution& conv) {
  Ints before = {0};
  Ints after = {0};
  for (const Slide& slide : conv.slides) {
    before.push_back(slide.before);
    after.push_back(slide.after);
  }
  before.push_back(0);
  after.push_back(0);
  const Ints none(before.size(), 0);
  if (before != none || after != none) return emit_padded(binder, conv.input, before, after);
  return conv.input.strides.back() == 1 ? conv.input : binder.dense(conv.input);
}

// Each group's bias must be readable to the end of a panel.
View bias_by_group(Binder& binder, const View& bias, int64_t groups, int64_t filters) {
  if (bias.buffer < 0 || groups == 1 || filters % kPanel == 0) return bias;
  const View whole = {bias.buffer, bias.offset, bias.dtype, {groups, filters}, {filters, 1}};
  return emit_padded(binder, whole, {0, 0}, {0, round_up(filters, kPanel) - filters});
}

class DirectConv {
 public:
  DirectConv(const Binder& binder, const Convolution& conv, const View& input)
      : weights_(conv.weights),
        epilogue_(conv.epilogue),
        groups_(conv.groups),
        channels_(input.shape.back() / groups_) {
    View window;
    corners_ = {.shape = {input.shape[0]}, .strides = {input.strides[0]}};
    for (size_t axis = 0; axis < conv.slides.size(); ++axis) {
      const Slide& slide = conv.slides[axis];
      corners_.shape.push_back(slide.output);
      corners_.strides.push_back(slide.output > 1 ? slide.stride * input.strides[axis + 1] : 0);
      window.shape.push_back(slide.taps);
      window.strides.push_back(slide.taps > 1 ? slide.dilation * input.strides[axis + 1] : 0);
    }
    merge_axes({&corners_, 1}, 1);

    int64_t depth = channels_;
    while (window.rank() > 0 && (window.shape.back() == 1 || window.strides.back() == depth)) {
      depth *= window.shape.back();
      window.shape.pop_back();
      window.strides.pop_back();
    }
    for (int64_t i = 0; i < window.size(); ++i)
      segment_offsets_.push_back(offset_of(window, window.rank(), i));

    sizes_ = {.rows = corners_.size(),
              .columns = conv.result_shape.back() / groups_,
              .a_stride = corners_.strides[0],
              .segments = window.size(),
              .depth = depth,
              .panel_stride = window.size() * depth * kPanel,
              .c_stride = conv.result_shape.back(),
              .in_pairs = input.dtype == DType::i32};
    blocking_ = Blocking(binder.kernels(), sizes_, groups_, binder.threads());
  }

  void operator()(const Frame& frame) const {
    frame.pool().parallel_for(groups_ * blocking_.tasks(), [&](int64_t index, int) {
      const int64_t group = index % groups_;
      const int64_t task = index / groups_;
      const int64_t panels = divide_up(sizes_.columns, kPanel);
      ProductBlock whole = sizes_;
      whole.a = frame.at(0) + group * channels_;
      whole.segment_offsets = segment_offsets_.data();
      whole.b = (weights_ ? weights_ : frame.at(1)) + group * panels * sizes_.panel_stride;
      whole.bias = frame.at(2) ? frame.at(2) + group * panels * kPanel : nullptr;
      whole.epilogue = epilogue_.at(frame.at(3), 0, group * sizes_.columns);
      whole.c = frame.at(4) + group * sizes_.columns;
      int64_t row_offsets[Blocking::kMaxRows];
      if (corners_.rank() > 1) {
        list_rows(blocking_.rows_of(task), row_offsets);
        whole.row_offsets = row_offsets;
      }
      blocking_.run(whole, task);
    });
  }

 private:
  void list_rows(Blocking::Rows rows, int64_t* offsets) const {
    const int64_t width = corners_.shape.back();
    const int64_t step = corners_.strides.back();
    for (int64_t done = 0; done < rows.count;) {
      const int64_t row = rows.first + done;
      const int64_t start = offset_of(corners_, corners_.rank(), row);
      const int64_t run = std::min(width - row % width, rows.count - done);
      for (int64_t x = 0; x < run; ++x) offsets[done++] = start + x * step;
    }
  }

  const float* weights_;
  BoundEpilogue epilogue_;
  int64_t groups_;
  int64_t channels_;
  // The first element of each output pixel's window.
  View corners_;
  Ints segment_offsets_;
  ProductBlock sizes_;
  Blocking blocking_;
};

void emit_into(Binder& binder, const Convolution& conv, const View& bias, const View& result) {
  const View input = padded_input(binder, conv);
  binder.emit(input.dtype == DType::i32 ? "integer_conv" : "conv",
              {input, conv.packed, bias, conv.epilogue.residual, result}, DirectConv(binder, conv, input),
              conv.flops);
}

// The outputs from `begin` up to `end` of one sequence of a 1-D convolution, with only the padding they need.
void emit_stretch(Binder& binder, const Convolution& whole, const View& bias, const View& result,
                  int64_t sequence, int64_t begin, int64_t end) {
  if (begin == end) return;
  Convolution conv = whole;
  Slide& slide = conv.slides[0];
  const int64_t low = begin * slide.stride - slide.before;
  const int64_t high = (end - 1) * slide.stride - slide.before + (slide.taps - 1) * slide.dilation + 1;
  const int64_t first = std::clamp<int64_t>(low, 0, slide.input);
  const int64_t count = std::clamp<int64_t>(high, 0, slide.input) - first;
  slide.before = std::clamp<int64_t>(-low, 0, high - low);
  slide.after = high - low - count - slide.before;
  slide.input = count;
  slide.output = end - begin;
  conv.input = whole.input.sliced(0, sequence, 1).sliced(1, first, count);
  conv.result_shape = {1, slide.output, whole.result_shape[2]};
  conv.flops = whole.flops / (result.shape[0] * result.shape[1]) * slide.output;
  View& residual = conv.epilogue.residual;
  if (residual.buffer >= 0) residual = residual.sliced(0, sequence * result.shape[1] + begin, slide.output);
  emit_into(binder, conv, bias, result.sliced(0, sequence, 1).sliced(1, begin, slide.output));
}

// Of a long sequence, as of a sound, only the two ends are copied into a margin.
bool emit_long_sequences(Binder& binder, const Convolution& conv, const View& bias, const View& result) {
  // Each end reads all the weights again for a few outputs, which this many outputs between them repay.
  constexpr int64_t kLeastOutputs = 2048;
  if (conv.slides.size() != 1 || conv.input.strides.back() != 1) return false;
  const Slide& slide = conv.slides[0];
  const int64_t begin = divide_up(slide.before, slide.stride);
  const int64_t end = slide.output - divide_up(slide.after, slide.stride);
  if (end - begin < kLeastOutputs || end - begin == slide.output) return false;
  for (int64_t sequence = 0; sequence < result.shape[0]; ++sequence) {
    emit_stretch(binder, conv, bias, result, sequence, 0, begin);
    emit_stretch(binder, conv, bias, result, sequence, begin, end);
    emit_stretch(binder, conv, bias, result, sequence, end, slide.output);
  }
  return true;
}

}  // namespace

View emit_direct_conv(Binder& binder, const Convolution& conv) {
  const View bias =
      bias_by_group(binder, conv.epilogue.bias, conv.groups, conv.result_shape.back() / conv.groups);
  View result = binder.allocate(conv.result_shape, conv.input.dtype);
  if (!emit_long_sequences(binder, conv, bias, result)) emit_into(binder, conv, bias, result);
  return result;
}

}  // namespace sprat::cpu
