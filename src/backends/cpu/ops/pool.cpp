#include "backends/cpu/ops/ops.h"
#include "backends/cpu/ops/window.h"
#include "backends/cpu/parallel.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr size_t kAxes = std::size(FoldColumns().counts);

class Pool {
 public:
  Pool(const KernelSet& kernels, const ir::PoolAttrs& attrs, std::vector<Slide> slides, const Ints& shape)
      : kernels_(&kernels), average_(attrs.kind == ir::PoolKind::average), batches_(shape[0]) {
    slides.insert(slides.begin(), kAxes - slides.size(), Slide());
    job_ = {.fold = average_ ? Fold::sum : Fold::max, .columns = shape.back()};
    batch_stride_ = shape.back();
    SignalMeter meter;
    for (size_t axis = kAxes; axis-- > 0;) {
      const Slide& slide = slides[axis];
      job_.strides[axis] = slide.taps > 1 ? slide.dilation * batch_stride_ : 0;
      for (int64_t index = 0; index < slide.output; ++index) {
        meter.add();
        const Slide::Taps inside = slide.taps_inside(index);
        const int64_t counted = attrs.count_padding
                                    ? slide.taps_within(index, -slide.before, slide.input + slide.after).count
                                    : inside.count;
        spans_[axis].push_back({inside.position * batch_stride_, inside.count, counted});
      }
      batch_stride_ *= slide.input;
      taps_ *= slide.taps;
    }
  }

  void operator()(const Frame& frame) const {
    const int64_t planes = std::ssize(spans_[0]);
    const int64_t rows = std::ssize(spans_[1]);
    const int64_t row_floats = std::ssize(spans_[2]) * job_.columns;
    const int64_t pixel_cycles = job_.columns * taps_ / 4 + 16;
    for_ranges(
        frame.pool(), batches_ * planes * rows, row_floats * taps_ / 4 + 1, [&](int64_t begin, int64_t end) {
          FoldColumns job = job_;
          job.output = frame.at(1) + begin * row_floats;
          int64_t cycles = 0;
          for (int64_t index = begin; index < end; ++index) {
            const Span& z = spans_[0][index / rows % planes];
            const Span& y = spans_[1][index % rows];
            const float* line = frame.at(0) + index / (rows * planes) * batch_stride_ + z.offset + y.offset;
            job.counts[0] = z.count;
            job.counts[1] = y.count;
            for (const Span& x : spans_[2]) {
              cycles += pixel_cycles;
              if (cycles > kMostTaskCycles) {
                if (signal_is_due()) return;
                cycles = 0;
              }
              job.input = line + x.offset;
              job.counts[2] = x.count;
              if (average_) job.divisor = static_cast<float>(z.counted * y.counted * x.counted);
              kernels_->fold_columns(job);
              job.output += job.columns;
            }
          }
        });
  }

 private:
  // The part of one window that lies inside the input, along one axis.
  struct Span {
    int64_t offset;
    int64_t count;
    int64_t counted;
  };

  const KernelSet* kernels_;
  bool average_;
  int64_t batches_;
  int64_t batch_stride_ = 0;
  int64_t taps_ = 1;
  FoldColumns job_;
  std::array<std::vector<Span>, kAxes> spans_;
};

}  // namespace

BindFunction lower_pool(Lowering& lowering, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::PoolAttrs>();
  if (attrs.window.size() > kAxes) return {};
  return [x = lowering.slot(node.input(0)), attrs](Binder& binder, const Ints& shape) {
    const Ints perm = to_channels_last(std::ssize(shape), attrs.channels_last);
    const View input = binder.dense(binder.view(x).transposed(perm));
    const View result = binder.allocate(permuted(shape, perm));
    binder.emit("pool", {input, result},
                Pool(binder.kernels(), attrs,
                     slides_of(binder, attrs, attrs.window, input.shape, result.shape), result.shape));
    return result.transposed(inverse_permutation(perm));
  };
}

}  // namespace sprat::cpu
