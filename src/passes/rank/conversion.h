// Quantising and dequantising, apart from the shape in which it is done.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/builder.h"

namespace sprat::passes {

/// An axis, told by the number of elements on each side of it, which no reshape changes.
struct AxisSpan {
  ir::Dim outer;
  ir::Dim size;
  ir::Dim inner;

  static AxisSpan of(const ir::Shape& shape, int64_t axis);
  /// The axis of `shape` that is this one.
  std::optional<int64_t> axis_in(const ir::Shape& shape) const;
};

struct Conversion {
  ir::Op op = ir::Op::quantize;
  /// Each has rank 0, or rank 1 and a value for each index `along` the axis.
  ir::Value* scale = nullptr;
  ir::Value* zero_point = nullptr;
  std::optional<AxisSpan> along;
  ir::Origin origin;
};

/// Whether it is a quantize or dequantize node by tensor or by one axis; null is allowed.
bool is_conversion(const ir::Node* node);
/// For such a node: the axis, if it has one.
std::optional<int64_t> scaled_axis(const ir::Node* node);

/// Builder::reshape, except that a reshape which made `x` merges with this one.
ir::Value* reshaped(ir::Builder builder, ir::Value* x, const ir::Shape& shape);

/// Converts `x` in `shape` if the scale can lie along one axis of that, and else in a shape of up to three
/// axes.
ir::Value* convert(ir::Builder& builder, ir::Value* x, const Conversion& conversion, const ir::Shape& shape);

}  // namespace sprat::passes
