#include "backends/cpu/ops/windows.h"

#include "backends/cpu/copy.h"

namespace sprat::cpu {
namespace {

using EmitPart = std::function<void(const Convolution&, const View& result)>;

// Copying the input into a margin of zeros costs little beside the products, and spares the kernel all
// tests of bounds.
View padded_input(Binder& binder, const Convolution& conv, const View& fill) {
  Ints before = {0};
  Ints after = {0};
  for (const Slide& slide : conv.slides) {
    before.push_back(slide.before);
    after.push_back(slide.after);
  }
  before.push_back(0);
  after.push_back(0);
  const Ints none(before.size(), 0);
  if (before != none || after != none) return emit_padded(binder, conv.input, before, after, fill);
  return conv.input.strides.back() == 1 ? conv.input : binder.dense(conv.input);
}

// The outputs from `begin` up to `end` of one sequence of a 1-D convolution, with only the padding they need.
void emit_stretch(const EmitPart& emit, const Convolution& whole, const View& result, int64_t sequence,
                  int64_t begin, int64_t end) {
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
  emit(conv, result.sliced(0, sequence, 1).sliced(1, begin, slide.output));
}

// Of a long sequence, as of a sound, only the two ends are copied into a margin.
bool emit_long_sequences(const EmitPart& emit, const Convolution& conv, const View& result) {
  // Each end reads all the weights again for a few outputs, which this many outputs between them repay.
  constexpr int64_t kLeastOutputs = 2048;
  if (conv.slides.size() != 1 || conv.input.strides.back() != 1) return false;
  const Slide& slide = conv.slides[0];
  const int64_t begin = divide_up(slide.before, slide.stride);
  const int64_t end = slide.output - divide_up(slide.after, slide.stride);
  if (end - begin < kLeastOutputs || end - begin == slide.output) return false;
  for (int64_t sequence = 0; sequence < result.shape[0]; ++sequence) {
    emit_stretch(emit, conv, result, sequence, 0, begin);
    emit_stretch(emit, conv, result, sequence, begin, end);
    emit_stretch(emit, conv, result, sequence, end, slide.output);
  }
  return true;
}

}  // namespace

Windows::Windows(const View& input, std::span<const Slide> slides, int64_t groups)
    : corners{.shape = {input.shape[0]}, .strides = {input.strides[0]}}, depth(input.shape.back() / groups) {
  View window;
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    const Slide& slide = slides[axis];
    corners.shape.push_back(slide.output);
    corners.strides.push_back(slide.output > 1 ? slide.stride * input.strides[axis + 1] : 0);
    window.shape.push_back(slide.taps);
    window.strides.push_back(slide.taps > 1 ? slide.dilation * input.strides[axis + 1] : 0);
  }
  merge_axes({&corners, 1}, 1);

  while (window.rank() > 0 && (window.shape.back() == 1 || window.strides.back() == depth)) {
    depth *= window.shape.back();
    window.shape.pop_back();
    window.strides.pop_back();
  }
  for (int64_t i = 0; i < window.size(); ++i) segment_offsets.push_back(offset_of(window, window.rank(), i));
}

void Windows::list_rows(Blocking::Rows rows, int64_t* offsets) const {
  const int64_t width = corners.shape.back();
  const int64_t step = corners.strides.back();
  for (int64_t done = 0; done < rows.count;) {
    const int64_t row = rows.first + done;
    const int64_t start = offset_of(corners, corners.rank(), row);
    const int64_t run = std::min(width - row % width, rows.count - done);
    for (int64_t x = 0; x < run; ++x) offsets[done++] = start + x * step;
  }
}

void emit_with_margins(Binder& binder, const Convolution& conv, const View& fill, const View& result,
                       const EmitPadded& emit) {
  const EmitPart emit_part = [&](const Convolution& part, const View& part_result) {
    emit(part, padded_input(binder, part, fill), part_result);
  };
  if (!emit_long_sequences(emit_part, conv, result)) emit_part(conv, result);
}

View bias_by_group(Binder& binder, const View& bias, int64_t groups, int64_t filters) {
  if (bias.buffer < 0 || groups == 1 || filters % kPanel == 0) return bias;
  const View whole = {bias.buffer, bias.offset, bias.dtype, {groups, filters}, {filters, 1}};
  return emit_padded(binder, whole, {0, 0}, {0, round_up(filters, kPanel) - filters});
}

}  // namespace sprat::cpu
