// A convolution by the product of its windows with the weights.
#include "backends/cpu/ops/windows.h"

namespace sprat::cpu {
namespace {

class DirectConv {
 public:
  DirectConv(const Binder& binder, const Convolution& conv, const View& input)
      : weights_(conv.weights),
        epilogue_(conv.epilogue),
        groups_(conv.groups),
        channels_(input.shape.back() / groups_),
        windows_(input, conv.slides, groups_),
        sizes_{.rows = windows_.corners.size(),
               .columns = conv.result_shape.back() / groups_,
               .a_stride = windows_.corners.strides[0],
               .segments = std::ssize(windows_.segment_offsets),
               .depth = windows_.depth,
               .panel_stride = std::ssize(windows_.segment_offsets) * windows_.depth * kPanel,
               .c_stride = conv.result_shape.back(),
               .in_pairs = input.dtype == DType::i32},
        blocking_(binder.kernels(), sizes_, groups_, binder.threads()) {}

  void operator()(const Frame& frame) const {
    frame.pool().parallel_for(groups_ * blocking_.tasks(), [&](int64_t index, int) {
      const int64_t group = index % groups_;
      const int64_t task = index / groups_;
      const int64_t panels = divide_up(sizes_.columns, kPanel);
      ProductBlock whole = sizes_;
      whole.a = frame.at(0) + group * channels_;
      whole.segment_offsets = windows_.segment_offsets.data();
      whole.b = (weights_ ? weights_ : frame.at(1)) + group * panels * sizes_.panel_stride;
      whole.bias = frame.at(2) ? frame.at(2) + group * panels * kPanel : nullptr;
      whole.epilogue = epilogue_.at(frame.at(3), 0, group * sizes_.columns);
      whole.c = frame.at(4) + group * sizes_.columns;
      int64_t row_offsets[Blocking::kMaxRows];
      if (windows_.corners.rank() > 1) {
        windows_.list_rows(blocking_.rows_of(task), row_offsets);
        whole.row_offsets = row_offsets;
      }
      blocking_.run(whole, task);
    });
  }

 private:
  const float* weights_;
  BoundEpilogue epilogue_;
  int64_t groups_;
  int64_t channels_;
  Windows windows_;
  ProductBlock sizes_;
  Blocking blocking_;
};

}  // namespace

View emit_direct_conv(Binder& binder, const Convolution& conv) {
  const View bias =
      bias_by_group(binder, conv.epilogue.bias, conv.groups, conv.result_shape.back() / conv.groups);
  View result = binder.allocate(conv.result_shape, conv.input.dtype);
  emit_with_margins(binder, conv, {}, result,
                    [&](const Convolution& part, const View& input, const View& output) {
                      binder.emit(input.dtype == DType::i32 ? "integer_conv" : "conv",
                                  {input, part.packed, bias, part.epilogue.residual, output},
                                  DirectConv(binder, part, input), part.flops);
                    });
  return result;
}

}  // namespace sprat::cpu
