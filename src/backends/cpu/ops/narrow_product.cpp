#include "backends/cpu/ops/narrow_product.h"

#include "backends/cpu/ops/quantization.h"
#include "backends/cpu/ops/windows.h"
#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

constexpr int64_t kRunBytes = sizeof(RoundedRun);

Encoding encoding_of(WeightLayout layout) {
  switch (layout) {
    case WeightLayout::halves: return Encoding::halves;
    case WeightLayout::bfloats: return Encoding::bfloats;
    case WeightLayout::nibbles: return Encoding::nibbles;
    default: return Encoding::bytes;
  }
}

bool rounds_to_bytes(const NarrowWeights& weights) {
  return weights.layout == WeightLayout::nibbles && weights.rounding == ir::Rounding::bytes &&
         weights.block_size % kRoundedRun == 0;
}

// From [rows][depth] to a view of the same rank that counts in RoundedRun.
View emit_rounded_runs(Binder& binder, const View& x) {
  const int64_t runs = x.shape[1] / kRoundedRun;
  View result = binder.allocate({x.shape[0], runs * kRunBytes}, DType::u8);
  binder.emit("round", {x, result}, [=, &kernels = binder.kernels()](const Frame& frame) {
    for_ranges(frame.pool(), x.shape[0], x.shape[1], [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        kernels.round_runs(frame.at(0) + row * x.strides[0], runs, frame.at<RoundedRun>(1) + row * runs);
    });
  });
  result.shape[1] = result.strides[0] = runs;
  return result;
}

class NarrowProduct {
 public:
  NarrowProduct(const Binder& binder, const Convolution& conv, const View& input,
                const NarrowWeights& weights)
      : epilogue_(conv.epilogue),
        windows_(input, conv.slides, conv.groups),
        groups_(conv.groups),
        columns_(conv.result_shape.back() / groups_),
        of_integers_(weights.a_zero_point.has_value()),
        a_dtype_(input.dtype) {
    const KernelSet& kernels = binder.kernels();
    const bool in_bfloats = weights.layout == WeightLayout::bfloats &&
                            weights.rounding == ir::Rounding::bfloat16 && kernels.dots.bfloats;
    kernel_ = of_integers_               ? kernels.dots.bytes
              : rounds_to_bytes(weights) ? kernels.dots.nibbles
              : in_bfloats               ? kernels.dots.bfloats
                                         : kernels.multiply_expanded;
    const int64_t segments = std::ssize(windows_.segment_offsets);
    const int64_t depth = segments * windows_.depth * (rounds_to_bytes(weights) ? kRoundedRun : 1);
    group_bytes_ = input.shape.back() / groups_ * size_of(input.dtype);
    input_bytes_ = (offset_of(input, input.rank(), input.size() - 1) + 1) * size_of(input.dtype);
    sizes_ = {.segments = segments,
              .depth = windows_.depth,
              .encoding = encoding_of(weights.layout),
              .b = binder.weights().bytes(weights.packed),
              .panel_bytes = narrow_panel_bytes(weights.layout, depth),
              .b_zero_point_step = of_integers_ && binder.view(*weights.b_zero_points).size() > 1 ? 1 : 0,
              .signed_b = weights.is_signed};
    if (weights.scales) {
      sizes_.blocks = {.size = weights.block_size,
                       .count = depth / weights.block_size,
                       .scales = binder.weights().bytes(*weights.scales),
                       .halves = weights.scales_are_halves,
                       .zero_points = weights.zero_points ? reinterpret_cast<const uint8_t*>(
                                                                binder.weights().bytes(*weights.zero_points))
                                                          : nullptr,
                       .many_zero_points = weights.zero_points.has_value(),
                       .flip = weights.is_signed ? 0x80U : 0,
                       .excess = weights.is_signed && weights.layout == WeightLayout::nibbles ? 120U : 0};
    }
    // The caches see the words, except where those become floats.
    const bool expands = kernel_ == kernels.multiply_expanded;
    const int64_t words = expands ? depth / 4 : sizes_.panel_bytes / kLineBytes;
    blocking_ = Blocking(kernels, {.rows = windows_.corners.size(), .columns = columns_, .depth = words},
                         groups_, binder.threads(), kLeastColumns);
  }

  /// The operands are the epilogue's, then the input, its zero point and those of the weights.
  void operator()(const Frame& frame) const {
    frame.pool().parallel_for(groups_ * blocking_.tasks(), [&](int64_t index, int) {
      const int64_t task = index / groups_;
      run_block(frame, index % groups_, blocking_.rows_of(task), blocking_.columns_of(task), nullptr);
    });
  }

  /// For one group, into floats that stand in for the result.
  void run_rows(const Frame& frame, Blocking::Rows rows, float* result) const {
    for (int64_t done = 0; done < rows.count; done += Blocking::kMaxRows)
      run_block(frame, 0, {rows.first + done, std::min(Blocking::kMaxRows, rows.count - done)},
                {0, columns_, 0}, result + done * columns_);
  }

 private:
  // Each block of columns gathers the rows or expands the weights anew, which so many repay.
  static constexpr int64_t kLeastColumns = 64;

  void run_block(const Frame& frame, int64_t group, Blocking::Rows rows, Blocking::Columns columns,
                 float* result) const {
    const int64_t first_panel = group * divide_up(columns_, kPanel);
    const int64_t column = group * columns_ + columns.first;
    const Frame own = frame.from(BoundEpilogue::kOperands);
    int64_t row_offsets[Blocking::kMaxRows];
    windows_.list_rows(rows, row_offsets);

    NarrowBlock block = sizes_;
    block.rows = rows.count;
    block.columns = columns.count;
    block.a = own.at<std::byte>(0) + group * group_bytes_;
    block.a_end = own.at<std::byte>(0) + input_bytes_;
    block.row_offsets = row_offsets;
    block.segment_offsets = windows_.segment_offsets.data();
    block.b += (first_panel + columns.first / kPanel) * block.panel_bytes;
    block.next_b = sizes_.b + (first_panel + columns.next / kPanel) * block.panel_bytes;
    block.finishing = epilogue_.finishing(frame, groups_ * columns_, rows.first, column);
    if (result != nullptr) block.finishing.output = reinterpret_cast<std::byte*>(result);
    const auto* zero_points = own.at<uint8_t>(2);
    if (of_integers_) {
      const ByteScale a = read_byte_scale(nullptr, own.at<uint8_t>(1), a_dtype_);
      block.signed_a = a.is_signed;
      block.a_zero_point = a.zero_point;
      if (block.b_zero_point_step != 0 || *zero_points != (block.signed_b ? 0 : 128))
        block.b_zero_points = zero_points + column * block.b_zero_point_step;
    } else if (frame.at(0) != nullptr) {
      block.finishing.bias = frame.at(0) + first_panel * kPanel + columns.first;
    }
    if (BlockScales& blocks = block.blocks; blocks.scales != nullptr) {
      blocks.scales += columns.first * blocks.count * (blocks.halves ? 2 : 4);
      blocks.zero_points =
          blocks.many_zero_points ? blocks.zero_points + columns.first * blocks.count : zero_points;
    }
    kernel_(block);
  }

  BoundEpilogue epilogue_;
  Windows windows_;
  int64_t groups_;
  int64_t columns_;
  bool of_integers_;
  DType a_dtype_;
  NarrowKernel kernel_;
  int64_t group_bytes_;
  int64_t input_bytes_;
  NarrowBlock sizes_;
  Blocking blocking_;
};

std::vector<View> operands_of(Binder& binder, const Convolution& conv, const View& input,
                              const NarrowWeights& weights, const View& result) {
  std::vector<View> operands = conv.epilogue.operands(result);
  operands.insert(operands.end(), {input, weights.a_zero_point ? binder.view(*weights.a_zero_point) : View(),
                                   weights.b_zero_points ? binder.dense(*weights.b_zero_points) : View()});
  return operands;
}

}  // namespace

RowSource narrow_rows(Binder& binder, const Convolution& conv, const NarrowWeights& weights) {
  return {cat("conv_", name_of(weights.layout)), operands_of(binder, conv, conv.input, weights, {}),
          conv.flops,
          [call = NarrowProduct(binder, conv, conv.input, weights), width = conv.result_shape[2]](
              const Frame& frame, int64_t row, float* result) {
            call.run_rows(frame, {row * width, width}, result);
          }};
}

View emit_narrow_product(Binder& binder, const Convolution& conv, const NarrowWeights& weights) {
  Convolution whole = conv;
  const View a_zero_point = weights.a_zero_point ? binder.view(*weights.a_zero_point) : View();
  if (!weights.a_zero_point)
    whole.epilogue.bias =
        bias_by_group(binder, conv.epilogue.bias, conv.groups, conv.result_shape.back() / conv.groups);
  if (rounds_to_bytes(weights)) whole.input = emit_rounded_runs(binder, conv.input);
  const std::string name = cat(conv.slides.empty() ? "matmul_" : "conv_", name_of(weights.layout));
  View result = binder.allocate(conv.result_shape, conv.epilogue.dtype);
  emit_with_margins(binder, whole, a_zero_point, result,
                    [&](const Convolution& part, const View& input, const View& output) {
                      binder.emit(name, operands_of(binder, part, input, weights, output),
                                  NarrowProduct(binder, part, input, weights), part.flops);
                    });
  return result;
}

}  // namespace sprat::cpu
