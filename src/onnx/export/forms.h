// Which nodes fit one of ONNX's operators, and how.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/graph.h"

namespace sprat::onnx {

// The first opset that has each.
inline constexpr int64_t kOpsetOfAllowZero = 14;
inline constexpr int64_t kOpsetOfHardSwish = 14;
inline constexpr int64_t kOpsetOfNarrowArithmetic = 14;
inline constexpr int64_t kOpsetOfLayerNorm = 17;
inline constexpr int64_t kOpsetOfAxesAsInput = 18;
inline constexpr int64_t kOpsetOfGelu = 20;
inline constexpr int64_t kOpsetOfBlocks = 21;
inline constexpr int64_t kOpsetOfExactCeilMode = 22;
inline constexpr int64_t kOpsetOfRmsNorm = 23;

ir::Shape without_leading_ones(const ir::Shape& shape);
/// For axes that ascend.
bool are_last_axes(const ir::Ints& axes, int64_t rank);

struct NormForm {
  std::string op_type;
  std::optional<int64_t> axis;
  /// The shape of the scale and of the bias.
  ir::Shape parameters;
};
std::optional<NormForm> norm_form(const ir::Node& normalize, int64_t opset);

struct QuantizationForm {
  /// The shape of the scale and of the zero point.
  ir::Shape parameters;
  std::optional<int64_t> axis;
  std::optional<int64_t> block_size;
};
/// For a quantize or a dequantize. One of its scale and zero point may still have to be broadcast.
std::optional<QuantizationForm> quantization_form(const ir::Node& node, int64_t opset);

// For a convolution or a pool with its channels first.
ir::Shape window_of(const ir::Node& node);
/// The value of `auto_pad` that gives its padding.
std::optional<std::string> automatic_padding(const ir::Node& node);

}  // namespace sprat::onnx
