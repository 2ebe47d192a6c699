// The loops behind evaluate(), private to this layer. `y` is the result, and is never empty.
#pragma once

#include "host/evaluate.h"
#include "host/rows.h"

namespace sprat::host {

using Operands = std::span<const ConstArray>;

// elementwise.cpp. Here alone, `y` may be the very memory of an operand of its type and shape.
void elementwise(ir::Op op, const ir::Attributes& attributes, Operands operands, const Array& y);

// movement.cpp
void reshape(const ConstArray& x, const Array& y);
void broadcast(const ConstArray& x, const Array& y);
void transpose(const ir::TransposeAttrs& attrs, const ConstArray& x, const Array& y);
void slice(const ir::SliceAttrs& attrs, const ConstArray& x, const Array& y);
void concat(int64_t axis, Operands operands, const Array& y);
void pad(const ir::PadAttrs& attrs, const ConstArray& x, const ConstArray& fill, const Array& y);

// indexing.cpp
void gather(int64_t axis, const ConstArray& x, const ConstArray& indices, const Array& y);
void gather_elements(int64_t axis, const ConstArray& x, const ConstArray& indices, const Array& y);
void gather_nd(int64_t batch_axes, const ConstArray& x, const ConstArray& indices, const Array& y);
void scatter_elements(const ir::ScatterAttrs& attrs, Operands operands, const Array& y);
void scatter_nd(const ir::ScatterAttrs& attrs, Operands operands, const Array& y);
void iota(const Array& y);

// along_axes.cpp
void reduce(const ir::ReduceAttrs& attrs, const ConstArray& x, const Array& y);
void arg_reduce(const ir::ArgReduceAttrs& attrs, const ConstArray& x, const Array& y);
void cumsum(const ir::CumsumAttrs& attrs, const ConstArray& x, const Array& y);
void matmul(const ir::MatMulAttrs& attrs, const ConstArray& a, const ConstArray& b, const Array& y);

// quantization.cpp
void quantize(Operands operands, const Array& y);
void dequantize(Operands operands, const Array& y);
void dynamic_parameter(ir::Op op, const ConstArray& x, const Array& y);
void integer_matmul(const ir::MatMulAttrs& attrs, Operands operands, const Array& y);

// windows.cpp
void conv(const ir::ConvAttrs& attrs, Operands operands, const Array& y);
void integer_conv(const ir::ConvAttrs& attrs, Operands operands, const Array& y);
void pool(const ir::PoolAttrs& attrs, const ConstArray& x, const Array& y);

// recurrent.cpp
void lstm(Operands operands, const Array& y);

}  // namespace sprat::host
