// The types of the operators that compute, but for those with windows.
#include <algorithm>
#include <cmath>

#include "ir/infer_rules.h"

namespace sprat::ir {
namespace {

size_t operand_count(Op op) {
  if (op >= Op::select && op <= Op::dequantize) return 3;
  return op >= Op::add && op <= Op::logical_xor ? 2 : 1;
}

DType quantization_dtype(const Inference& node) {
  const DType x = node.type(0).dtype;
  const DType scale = node.type(1).dtype;
  const DType zero_point = node.type(2).dtype;
  Inference::check(is_float(scale), "the scale must be a floating-point number, not ", scale);
  Inference::check(is_integer(zero_point) && size_of(zero_point) <= 4,
                   "quantised values must be integers of up to 32 bits, not ", zero_point);
  if (node.op == Op::dequantize) {
    Inference::check_zero_point(zero_point, x);
    return scale;
  }
  Inference::check(scale == x, "the scale is ", scale, ", but the data is ", x);
  return zero_point;
}

DType elementwise_dtype(const Inference& node) {
  if (node.op == Op::quantize || node.op == Op::dequantize) return quantization_dtype(node);
  const DType dtype = node.common_dtype(node.op == Op::select ? 1 : 0);
  switch (node.op) {
    case Op::cast: return node.attrs<CastAttrs>().to;
    case Op::fence: return dtype;
    case Op::equal: return DType::boolean;
    case Op::less:
    case Op::less_equal: Inference::check_number(dtype); return DType::boolean;
    case Op::is_nan: Inference::check_float(dtype); return DType::boolean;
    case Op::select:
      Inference::check(node.type(0).dtype == DType::boolean, "the condition must be bool, not ",
                       node.type(0).dtype);
      return dtype;
    case Op::logical_not:
    case Op::logical_and:
    case Op::logical_or:
    case Op::logical_xor:
      Inference::check(dtype == DType::boolean, "it takes bool, not ", dtype);
      return dtype;
    case Op::abs:
    case Op::neg:
    case Op::sign:
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::pow:
    case Op::floor_mod:
    case Op::trunc_mod:
    case Op::min:
    case Op::max: Inference::check_number(dtype); return dtype;
    default: Inference::check_float(dtype); return dtype;
  }
}

void check_ascending(const Ints& axes, const TensorType& x) {
  for (size_t i = 0; i < axes.size(); ++i) {
    Inference::check_axis(axes[i], x);
    if (i > 0 && axes[i - 1] >= axes[i]) {
      fail(ErrorCode::invalid_model, "the axes [", join(axes), "] must ascend, each named once");
    }
  }
}

Shape product_shape(Inference& node) {
  const TensorType& a = node.type(0);
  const TensorType& b = node.type(1);
  Inference::check_rank_from(2, a);
  Inference::check(b.rank() == 2 || b.rank() == a.rank(), "the second operand is ", b,
                   ", but needs 2 axes, or as many as the first, ", a);
  const bool transposed = node.attrs<MatMulAttrs>().transpose_b;
  node.same(a.shape.back(), b.shape[b.rank() - (transposed ? 1 : 2)],
            cat("the first operand has {} columns, but the second has {} ", transposed ? "columns" : "rows"));
  Shape shape = a.shape;
  for (int64_t axis = 0; axis < b.rank() - 2; ++axis) {
    shape[axis] = node.broadcast_sizes(a.shape[axis], b.shape[axis], axis);
  }
  shape.back() = b.shape[b.rank() - (transposed ? 2 : 1)];
  return shape;
}

void require_broadcasts_to(Inference& node, std::string_view what, const TensorType& operand,
                           const TensorType& x) {
  Inference::check_same_rank(x, operand);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    node.require(Relation::broadcasts_to, operand.shape[axis], x.shape[axis],
                 cat(what, " has size {} on axis ", axis, ", but the data has {}"));
  }
}

}  // namespace

TensorType infer_elementwise(Inference& node) {
  node.takes(operand_count(node.op));
  if (const auto* clamp = std::get_if<ClampAttrs>(&node.attributes)) {
    Inference::check(!std::isnan(clamp->low) && !std::isnan(clamp->high), "a limit is NaN");
  }
  TensorType result{elementwise_dtype(node), {}};
  for (const Value* operand : node.operands) {
    if (result.rank() == 0) {
      result.shape = operand->shape();
    } else if (operand->rank() > 0) {
      Inference::check_same_rank({operand->dtype(), result.shape}, operand->type());
      for (int64_t axis = 0; axis < result.rank(); ++axis) {
        result.shape[axis] = node.broadcast_sizes(result.shape[axis], operand->shape()[axis], axis);
      }
    }
  }
  return result;
}

TensorType infer_reduce(Inference& node) {
  node.takes(1);
  const auto& attrs = node.attrs<ReduceAttrs>();
  TensorType result = node.type(0);
  if (attrs.kind != ReduceKind::min && attrs.kind != ReduceKind::max) Inference::check_number(result.dtype);
  check_ascending(attrs.axes, result);
  for (const int64_t axis : attrs.axes) result.shape[axis] = 1;
  return result;
}

TensorType infer_arg_reduce(Inference& node) {
  node.takes(1);
  const int64_t axis = node.attrs<ArgReduceAttrs>().axis;
  Inference::check_number(node.type(0).dtype);
  Inference::check_axis(axis, node.type(0));
  TensorType result{DType::i64, node.type(0).shape};
  node.require(Relation::at_most, 1, result.shape[axis],
               cat("axis ", axis, " is empty, so it has no index to give"));
  result.shape[axis] = 1;
  return result;
}

TensorType infer_cumsum(Inference& node) {
  node.takes(1);
  Inference::check_number(node.type(0).dtype);
  Inference::check_axis(node.attrs<CumsumAttrs>().axis, node.type(0));
  return node.type(0);
}

TensorType infer_dynamic_parameter(Inference& node) {
  node.takes(1);
  Inference::check(node.type(0).dtype == DType::f32, "it takes float32, not ", node.type(0).dtype);
  return {node.op == Op::dynamic_scale ? DType::f32 : DType::u8, {}};
}

TensorType infer_matmul(Inference& node) {
  node.takes(2);
  Inference::check_number(node.common_dtype());
  return {node.type(0).dtype, product_shape(node)};
}

TensorType infer_integer_matmul(Inference& node) {
  node.takes(4);
  for (size_t i = 0; i < 2; ++i) {
    const TensorType& x = node.type(i);
    const TensorType& zero_point = node.type(i + 2);
    Inference::check_bytes_with_zero_point(x, zero_point);
    if (zero_point.rank() > 0) require_broadcasts_to(node, "a zero point", zero_point, x);
  }
  return {DType::i32, product_shape(node)};
}

TensorType infer_lstm(Inference& node) {
  node.takes(4, 5);
  Inference::check_float(node.common_dtype());
  const TensorType& gates = node.type(0);
  Inference::check(gates.rank() == 4 && node.type(1).rank() == 3, "the gates and the recurrence are ", gates,
                   " and ", node.type(1), ", but need 4 and 3 axes");
  const Dim& layers = gates.shape[0];
  const Dim& batch = gates.shape[2];
  const Dim& hidden = node.type(1).shape[2];
  const auto expect = [&](size_t operand, std::string_view what, const Shape& shape) {
    const TensorType& type = node.type(operand);
    Inference::check(type.rank() == std::ssize(shape), what, " is ", type, ", but needs ", shape.size(),
                     " axes");
    for (size_t axis = 0; axis < shape.size(); ++axis)
      node.same(type.shape[axis], shape[axis], cat(what, " has size {} on axis ", axis, ", but needs {}"));
  };
  expect(0, "the input's projection", {layers, gates.shape[1], batch, 4 * hidden});
  expect(1, "the recurrence weight", {layers, 4 * hidden, hidden});
  expect(2, "the first hidden state", {layers, batch, hidden});
  expect(3, "the first cell state", {layers, batch, hidden});
  if (node.operands.size() > 4) expect(4, "the peephole weight", {layers, 3 * hidden});
  return {gates.dtype, {2, layers, gates.shape[1], batch, hidden}};
}

TensorType infer_softmax(Inference& node) {
  node.takes(1);
  Inference::check_float(node.type(0).dtype);
  Inference::check_axis(node.attrs<SoftmaxAttrs>().axis, node.type(0));
  return node.type(0);
}

TensorType infer_normalize(Inference& node) {
  node.takes(1, 3);
  const auto& attrs = node.attrs<NormalizeAttrs>();
  const TensorType& x = node.type(0);
  Inference::check_float(node.common_dtype());
  Inference::check(!std::isnan(attrs.epsilon), "epsilon is NaN");
  check_ascending(attrs.axes, x);
  for (size_t i = 1; i < node.operands.size(); ++i) {
    require_broadcasts_to(node, i == 1 ? "the scale" : "the bias", node.type(i), x);
  }
  return x;
}

TensorType infer_attention(Inference& node) {
  node.takes(3, 4);
  const TensorType& q = node.type(0);
  Inference::check_float(node.common_dtype());
  Inference::check(!std::isnan(node.attrs<AttentionAttrs>().scale), "the scale is NaN");
  Inference::check_rank_from(2, q);
  const int64_t rows = q.rank() - 2;
  const int64_t columns = q.rank() - 1;
  TensorType result = q;
  for (const Value* operand : node.operands.subspan(1)) {
    Inference::check_same_rank(q, operand->type());
    for (int64_t axis = 0; axis < rows; ++axis) {
      result.shape[axis] = node.broadcast_sizes(result.shape[axis], operand->shape()[axis], axis);
    }
  }
  const Shape& k = node.type(1).shape;
  const Shape& v = node.type(2).shape;
  node.same(q.shape[columns], k[columns], "each query has {} elements, but each key has {}");
  const Dim keys = node.same(k[rows], v[rows], "there are {} keys, but {} values");
  if (node.operands.size() > 3) {
    const Shape& mask = node.type(3).shape;
    node.require(Relation::broadcasts_to, mask[rows], q.shape[rows],
                 "the mask has {} rows, but there are {} queries");
    node.require(Relation::broadcasts_to, mask[columns], keys,
                 "the mask has {} columns, but there are {} keys");
  }
  result.shape[columns] = v[columns];
  return result;
}

}  // namespace sprat::ir
