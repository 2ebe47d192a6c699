// Quantises and dequantises as loops that the compiler vectorises. Bytes with one scale have vector kernels.
#include <algorithm>
#include <limits>

#include "backends/cpu/ops/quantization.h"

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
      const ByteScale bytes = {scale, static_cast<int32_t>(zero), std::is_signed_v<Integer>};
      if constexpr (sizeof(To) == 1) {
        block.kernels->quantize(x, columns, bytes, reinterpret_cast<uint8_t*>(y));
      } else if constexpr (sizeof(From) == 1) {
        block.kernels->dequantize(reinterpret_cast<const uint8_t*>(x), columns, bytes, y);
      } else {
        for (int64_t i = 0; i < columns; ++i) y[i] = kConvert(x[i], scale, zero);
      }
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

}  // namespace sprat::cpu
