#include "backends/cpu/ops/ops.h"
#include "backends/cpu/ops/window.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr size_t kAxes = std::size(FoldColumns().counts);

template <class Byte>
void find_largest(const FoldColumns& job, const Byte* input, Byte* __restrict output) {
  const int64_t columns = job.columns;
  std::fill_n(output, columns, std::numeric_limits<Byte>::lowest());
  for (int64_t z = 0; z < job.counts[0]; ++z) {
    for (int64_t y = 0; y < job.counts[1]; ++y) {
      for (int64_t x = 0; x < job.counts[2]; ++x) {
        const Byte* pixel = input + z * job.strides[0] + y * job.strides[1] + x * job.strides[2];
        for (int64_t c = 0; c < columns; ++c) output[c] = std::max(output[c], pixel[c]);
      }
    }
  }
}

// The part of one window that lies inside the input, along one axis.
struct Span {
  int64_t offset;
  int64_t count;
  int64_t counted;
};

// Those of all the windows along an axis. Only the ones that an edge cuts are stored.
class Spans {
 public:
  Spans() = default;
  Spans(const Slide& slide, int64_t stride, bool counts_padding) : size_(slide.output), taps_(slide.taps) {
    SignalMeter meter;
    for (int64_t index = 0; index < slide.output; ++index) {
      meter.add();
      const Slide::Taps inside = slide.taps_inside(index);
      if (inside.count < slide.taps) {
        const int64_t counted = counts_padding
                                    ? slide.taps_within(index, -slide.before, slide.input + slide.after).count
                                    : inside.count;
        cut_.push_back({inside.position * stride, inside.count, counted});
      } else if (whole_count_++ == 0) {
        first_whole_ = index;
        first_offset_ = inside.position * stride;
      } else {
        step_ = slide.stride * stride;
      }
    }
  }

  int64_t size() const { return size_; }
  Span operator[](int64_t index) const {
    if (index < first_whole_) return cut_[index];
    const int64_t whole = index - first_whole_;
    return whole < whole_count_ ? Span{first_offset_ + whole * step_, taps_, taps_}
                                : cut_[index - whole_count_];
  }

 private:
  int64_t size_ = 0;
  int64_t taps_ = 0;
  int64_t first_whole_ = 0;
  int64_t whole_count_ = 0;
  int64_t first_offset_ = 0;
  int64_t step_ = 0;
  std::vector<Span> cut_;
};

class Pool {
 public:
  Pool(const KernelSet& kernels, const ir::PoolAttrs& attrs, std::vector<Slide> slides, const View& result)
      : kernels_(&kernels),
        dtype_(result.dtype),
        average_(attrs.kind == ir::PoolKind::average),
        batches_(result.shape[0]) {
    const Ints& shape = result.shape;
    slides.insert(slides.begin(), kAxes - slides.size(), Slide());
    job_ = {.fold = average_ ? Fold::sum : Fold::max, .columns = shape.back()};
    batch_stride_ = shape.back();
    for (size_t axis = kAxes; axis-- > 0;) {
      const Slide& slide = slides[axis];
      job_.strides[axis] = slide.taps > 1 ? slide.dilation * batch_stride_ : 0;
      spans_[axis] = Spans(slide, batch_stride_, attrs.count_padding);
      batch_stride_ *= slide.input;
      taps_ *= slide.taps;
    }
  }

  void operator()(const Frame& frame) const {
    const int64_t planes = spans_[0].size();
    const int64_t rows = spans_[1].size();
    const int64_t row_floats = spans_[2].size() * job_.columns;
    const int64_t pixel_cycles = job_.columns * taps_ / 4 + 16;
    for_ranges(frame.pool(), batches_ * planes * rows, row_floats * taps_ / 4 + 1,
               [&](int64_t begin, int64_t end) {
                 FoldColumns job = job_;
                 int64_t output = begin * row_floats;
                 int64_t cycles = 0;
                 for (int64_t index = begin; index < end; ++index) {
                   const Span z = spans_[0][index / rows % planes];
                   const Span y = spans_[1][index % rows];
                   const int64_t line = index / (rows * planes) * batch_stride_ + z.offset + y.offset;
                   job.counts[0] = z.count;
                   job.counts[1] = y.count;
                   for (int64_t column = 0; column < spans_[2].size(); ++column) {
                     const Span x = spans_[2][column];
                     cycles += pixel_cycles;
                     if (cycles > kMostTaskCycles) {
                       if (signal_is_due()) return;
                       cycles = 0;
                     }
                     job.counts[2] = x.count;
                     if (average_) job.divisor = static_cast<float>(z.counted * y.counted * x.counted);
                     fold_window(frame, job, line + x.offset, output);
                     output += job.columns;
                   }
                 }
               });
  }

 private:
  void fold_window(const Frame& frame, FoldColumns& job, int64_t input, int64_t output) const {
    if (dtype_ == DType::u8)
      return find_largest(job, frame.at<uint8_t>(0) + input, frame.at<uint8_t>(1) + output);
    if (dtype_ == DType::i8)
      return find_largest(job, frame.at<int8_t>(0) + input, frame.at<int8_t>(1) + output);
    job.input = frame.at(0) + input;
    job.output = frame.at(1) + output;
    kernels_->fold_columns(job);
  }

  const KernelSet* kernels_;
  DType dtype_;
  bool average_;
  int64_t batches_;
  int64_t batch_stride_ = 0;
  int64_t taps_ = 1;
  FoldColumns job_;
  std::array<Spans, kAxes> spans_;
};

}  // namespace

BindFunction lower_pool(Lowering& lowering, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::PoolAttrs>();
  const DType dtype = node.output()->dtype();
  const bool of_bytes = (dtype == DType::u8 || dtype == DType::i8) && attrs.kind == ir::PoolKind::max;
  if (attrs.window.size() > kAxes || (dtype != DType::f32 && !of_bytes)) return {};
  return [x = lowering.slot(node.input(0)), attrs](Binder& binder, const Ints& shape) {
    const Ints perm = to_channels_last(std::ssize(shape), attrs.channels_last);
    const View input = binder.dense(binder.view(x).transposed(perm));
    const View result = binder.allocate(permuted(shape, perm), input.dtype);
    binder.emit("pool", {input, result},
                Pool(binder.kernels(), attrs,
                     slides_of(binder, attrs, attrs.window, input.shape, result.shape), result));
    return result.transposed(inverse_permutation(perm));
  };
}

}  // namespace sprat::cpu
