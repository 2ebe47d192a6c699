// Numbers of 8 bits or fewer that the graph has no type for, to and from those that it has.
#pragma once

#include <string_view>

#include "onnx/folding_builder.h"
#include "onnx/scope.h"

namespace sprat::onnx {

/// A plain tensor itself, a narrow integer as int8 or uint8, or a narrow float as float32. `what` names the
/// operand in the error for any other.
ir::Value* numbers_of(FoldingBuilder& builder, const Operand& operand, std::string_view what);

struct Narrowing {
  enum class Rounding : uint8_t { up, down, nearest };

  /// For the 8-bit floats: what is too large becomes the largest number, and not NaN or infinity.
  bool saturate = true;
  /// For float8_e8m0fnu. The others round to nearest, and ties to even.
  Rounding rounding = Rounding::up;
};

/// As ONNX's Cast: an integer that does not fit wraps around, and a float loses its fraction.
Coded narrowed(FoldingBuilder& builder, ir::Value* x, const Coding& coding, Narrowing how = {});

}  // namespace sprat::onnx
