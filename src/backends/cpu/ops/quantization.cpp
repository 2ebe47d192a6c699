#include "backends/cpu/ops/quantization.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "backends/cpu/parallel.h"
#include "host/evaluate.h"

namespace sprat::cpu {
namespace {

template <class Integer>
Integer quantized(float x, float scale, Integer zero_point) {
  // Adding this leaves no digits for a fraction, which rounds as std::nearbyint does, but in vectors.
  constexpr float kRounder = 0x1.8p23F;
  const auto low = static_cast<float>(std::numeric_limits<Integer>::min() - zero_point);
  const auto high = static_cast<float>(std::numeric_limits<Integer>::max() - zero_point);
  const float steps = std::min(high, std::max(low, x / scale));  // In this order NaN gives `low`.
  return static_cast<Integer>(static_cast<int32_t>(steps + kRounder - kRounder) + zero_point);
}

template <class Integer>
float dequantized(Integer x, float scale, Integer zero_point) {
  using Difference = std::conditional_t<sizeof(Integer) < sizeof(int32_t), int32_t, int64_t>;
  return static_cast<float>(Difference{x} - zero_point) * scale;
}

template <class From, class To, class Integer, To (*kConvert)(From, float, Integer)>
void convert_block(const MapBlock& block) {
  const int64_t columns = block.columns;
  const int64_t x_step = block.inputs[0].step;
  const int64_t scale_step = block.inputs[1].step;
  const int64_t zero_step = block.inputs[2].step;
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto* x = static_cast<const From*>(block.inputs[0].data) + row * block.inputs[0].row_stride;
    const auto* scales = static_cast<const float*>(block.inputs[1].data) + row * block.inputs[1].row_stride;
    const auto* zeros = static_cast<const Integer*>(block.inputs[2].data) + row * block.inputs[2].row_stride;
    To* y = static_cast<To*>(block.output) + row * columns;
    const float scale = scales[0];
    const Integer zero = zeros[0];
    if (x_step == 1 && scale_step == 0 && zero_step == 0) {
      for (int64_t i = 0; i < columns; ++i) y[i] = kConvert(x[i], scale, zero);
    } else if (x_step == 1 && scale_step == 1 && zero_step == 1) {
      for (int64_t i = 0; i < columns; ++i) y[i] = kConvert(x[i], scales[i], zeros[i]);
    } else {
      for (int64_t i = 0; i < columns; ++i)
        y[i] = kConvert(x[i * x_step], scales[i * scale_step], zeros[i * zero_step]);
    }
  }
}

template <class Integer>
MapKernel conversion_kernel(ir::Op op) {
  if (op == ir::Op::dequantize) return convert_block<Integer, float, Integer, dequantized<Integer>>;
  if constexpr (sizeof(Integer) < sizeof(int32_t)) {
    return convert_block<float, Integer, Integer, quantized<Integer>>;
  } else {
    return nullptr;  // A float cannot hold its bounds.
  }
}

// Writes two numbers with the range that the elements and 0 have. Both are NaN if any element is.
void find_range(const float* x, int64_t count, float* range) {
  // Long enough that the loop over it is vectorised, not unrolled.
  constexpr int64_t kLanes = 64;
  std::array<float, kLanes> low{};
  std::array<float, kLanes> high{};
  int nans = 0;
  for (int64_t start = 0; start < count; start += kLanes) {
    const int64_t lanes = std::min(kLanes, count - start);
    for (int64_t i = 0; i < lanes; ++i) {
      const float value = x[start + i];
      low[i] = value < low[i] ? value : low[i];
      high[i] = value > high[i] ? value : high[i];
      nans |= static_cast<int>(std::isnan(value));
    }
  }
  range[0] = nans != 0 ? std::numeric_limits<float>::quiet_NaN() : std::ranges::min(low);
  range[1] = nans != 0 ? range[0] : std::ranges::max(high);
}

}  // namespace

MapKernel find_conversion_kernel(const ir::Node& node) {
  if (node.input(1)->dtype() != DType::f32) return nullptr;
  switch (node.input(2)->dtype()) {
    case DType::i8: return conversion_kernel<int8_t>(node.op());
    case DType::u8: return conversion_kernel<uint8_t>(node.op());
    case DType::i16: return conversion_kernel<int16_t>(node.op());
    case DType::u16: return conversion_kernel<uint16_t>(node.op());
    case DType::i32: return conversion_kernel<int32_t>(node.op());
    default: return nullptr;
  }
}

// Threads find the ranges of pieces, and the plain loop takes those for the data.
BindFunction lower_dynamic_parameter(Lowering& lowering, const ir::Node& node) {
  // Enough to repay the folding of the lanes.
  static constexpr int64_t kPiece = 8192;
  return [input = lowering.slot(node.input(0)), op = node.op(), dtype = node.output()->dtype()](
             Binder& binder, const Ints& shape) {
    const View x = binder.dense(input);
    const int64_t count = x.size();
    const int64_t pieces = divide_up(count, kPiece);
    const View ranges = binder.allocate({2 * pieces});
    View result = binder.allocate(shape, dtype);
    binder.emit(std::string(to_string(op)), {x, ranges, result}, [=](const Frame& frame) {
      for_ranges(frame.pool(), pieces, kPiece, [&](int64_t begin, int64_t end) {
        for (int64_t piece = begin; piece < end; ++piece) {
          find_range(frame.at(0) + piece * kPiece, std::min(kPiece, count - piece * kPiece),
                     frame.at(1) + 2 * piece);
        }
      });
      const host::ConstArray operand = {DType::f32, ranges.shape, frame.at<std::byte>(1)};
      host::evaluate(op, {}, {&operand, 1}, {dtype, {}, frame.at<std::byte>(2)});
    });
    return result;
  };
}

void merge_dequantizes(ir::Graph& graph) {
  std::map<std::array<int64_t, 3>, ir::Node*> originals;
  for (ir::Node* node : graph.nodes()) {
    if (node->erased() || node->op() != ir::Op::dequantize) continue;
    const std::array operands = {node->input(0)->id(), node->input(1)->id(), node->input(2)->id()};
    ir::Node* original = originals.emplace(operands, node).first->second;
    if (original == node) continue;
    original->origin = original->origin.merged(node->origin);
    graph.replace_uses(node->output(), original->output());
    graph.erase(node);
  }
}

}  // namespace sprat::cpu
