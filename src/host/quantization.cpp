#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "host/primitives.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

double rounded_to(DType dtype, double value) {
  switch (dtype) {
    case DType::f32: return static_cast<float>(value);
    case DType::f16: return static_cast<float>(Float16(value));
    case DType::bf16: return static_cast<float>(BFloat16(value));
    default: return value;
  }
}

// Stores `function(x, scale, zero point)`. A double holds every quantised value exactly.
template <class Function>
void map_with_parameters(Operands operands, const Array& y, const Function& function) {
  const std::array layouts = {dense_layout(y.shape), dense_layout(operands[0].shape),
                              dense_layout(operands[1].shape), dense_layout(operands[2].shape)};
  std::array<std::array<double, kBlock>, 3> blocks;
  double* x = blocks[0].data();
  const double* scale = blocks[1].data();
  const double* zero_point = blocks[2].data();
  for (Rows rows(y.shape, layouts, kBlock); rows.next();) {
    const int64_t count = rows.length();
    for (size_t i = 0; i < blocks.size(); ++i) load(operands[i], rows[i + 1], count, blocks[i].data());
    for (int64_t i = 0; i < count; ++i) x[i] = function(x[i], scale[i], zero_point[i]);
    store(y, rows[0], count, x);
  }
}

// An operand of a product, or its zero point, seen from the result: a row for each of its elements.
struct Factor {
  Layout layout;
  int64_t stride = 0;
};

Factor left_factor(const ConstArray& a) {
  Factor factor = {dense_layout(a.shape)};
  if (!a.shape.empty()) factor.stride = std::exchange(factor.layout.strides[a.shape.size() - 1], 0);
  return factor;
}

Factor right_factor(const ConstArray& b, bool transposed, size_t result_rank) {
  Factor factor = {dense_layout(b.shape)};
  if (b.shape.empty()) return factor;
  const size_t last = b.shape.size() - 1;
  factor.stride = std::exchange(factor.layout.strides[transposed ? last : last - 1], 0);
  const int64_t column_stride = std::exchange(factor.layout.strides[transposed ? last - 1 : last], 0);
  factor.layout.strides[result_rank - 1] = column_stride;
  return factor;
}

Row row_at(const Factor& factor, const PerAxis& position, size_t rank) {
  Row row = {0, factor.stride};
  for (size_t axis = 0; axis < rank; ++axis) row.start += position[axis] * factor.layout.strides[axis];
  return row;
}

template <class A, class B>
void integer_matmul_as(const ir::MatMulAttrs& attrs, Operands operands, const Array& y) {
  const size_t rank = y.shape.size();
  const std::array factors = {left_factor(operands[0]), right_factor(operands[1], attrs.transpose_b, rank),
                              left_factor(operands[2]), right_factor(operands[3], attrs.transpose_b, rank)};
  const auto* a = reinterpret_cast<const A*>(operands[0].data);
  const auto* b = reinterpret_cast<const B*>(operands[1].data);
  const auto* a_zero = reinterpret_cast<const A*>(operands[2].data);
  const auto* b_zero = reinterpret_cast<const B*>(operands[3].data);
  const int64_t depth = operands[0].shape.back();
  auto* result = reinterpret_cast<uint32_t*>(y.data);
  PerAxis position{};
  SignalMeter meter;
  for (bool more = true; more; more = advance(position, y.shape)) {
    meter.add(1 + depth);
    const Row in_a = row_at(factors[0], position, rank);
    const Row in_b = row_at(factors[1], position, rank);
    const Row in_a_zero = row_at(factors[2], position, rank);
    const Row in_b_zero = row_at(factors[3], position, rank);
    uint32_t sum = 0;  // Unsigned, so that it wraps.
    for (int64_t k = 0; k < depth; ++k) {
      sum += static_cast<uint32_t>((a[in_a.at(k)] - a_zero[in_a_zero.at(k)]) *
                                   (b[in_b.at(k)] - b_zero[in_b_zero.at(k)]));
    }
    *result++ = sum;
  }
}

}  // namespace

void quantize(Operands operands, const Array& y) {
  const DType precision = operands[0].dtype;
  const auto least = least_of<double>(y.dtype);
  // Storing saturates.
  map_with_parameters(operands, y, [&](double x, double scale, double zero_point) {
    const double quotient = rounded_to(precision, x / scale);
    return std::isnan(quotient) ? least : std::nearbyint(quotient) + zero_point;
  });
}

void dequantize(Operands operands, const Array& y) {
  // As in ONNX, a 16-bit float is the rounded float32 result.
  const DType precision = y.dtype == DType::f64 ? DType::f64 : DType::f32;
  map_with_parameters(operands, y, [&](double x, double scale, double zero_point) {
    return rounded_to(precision, rounded_to(precision, x - zero_point) * scale);
  });
}

void dynamic_parameter(ir::Op op, const ConstArray& x, const Array& y) {
  constexpr float kSteps = 255;
  const auto* elements = reinterpret_cast<const float*>(x.data);
  float low = 0;
  float high = 0;
  for (Rows rows(x.shape, std::array{dense_layout(x.shape)}); rows.next();) {
    for (int64_t i = 0; i < rows.length(); ++i) {
      low = lesser(low, elements[rows[0].at(i)]);
      high = greater(high, elements[rows[0].at(i)]);
    }
  }
  const float scale = low == high ? 1 : (high - low) / kSteps;
  const double parameter = op == ir::Op::dynamic_scale ? scale : std::nearbyint(-low / scale);
  store(y, {}, 1, &parameter);
}

void integer_matmul(const ir::MatMulAttrs& attrs, Operands operands, const Array& y) {
  const bool b_signed = operands[1].dtype == DType::i8;
  if (operands[0].dtype == DType::i8) {
    (b_signed ? integer_matmul_as<int8_t, int8_t> : integer_matmul_as<int8_t, uint8_t>)(attrs, operands, y);
  } else {
    (b_signed ? integer_matmul_as<uint8_t, int8_t> : integer_matmul_as<uint8_t, uint8_t>)(attrs, operands, y);
  }
}

}  // namespace sprat::host
