// The typed attributes of the operators.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "base/dtype.h"
#include "ir/dim.h"

namespace sprat::ir {

struct ClampAttrs {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool operator==(const ClampAttrs&) const = default;
};

struct CastAttrs {
  DType to = DType::f32;
  bool operator==(const CastAttrs&) const = default;
};

/// Fences that differ here are not duplicates, and so neither are the nodes behind them.
struct FenceAttrs {
  int64_t side = 0;
  bool operator==(const FenceAttrs&) const = default;
};

/// The result's shape, with no special meaning for 0 or -1.
struct ShapeAttrs {
  Shape shape;
  bool operator==(const ShapeAttrs&) const = default;
};

/// Axis i of the result is axis perm[i] of the operand.
struct TransposeAttrs {
  Ints perm;
  bool operator==(const TransposeAttrs&) const = default;
};

/// One entry an axis. Element j along it is the operand's starts + j * steps, which must be in range.
struct SliceAttrs {
  Shape starts;
  Shape sizes;
  Ints steps;
  bool operator==(const SliceAttrs&) const = default;
};

struct AxisAttrs {
  int64_t axis = 0;
  bool operator==(const AxisAttrs&) const = default;
};

enum class PadMode : uint8_t { constant, reflect, edge, wrap };

/// One entry an axis, never negative: cropping is a slice.
struct PadAttrs {
  Shape before;
  Shape after;
  PadMode mode = PadMode::constant;
  bool operator==(const PadAttrs&) const = default;
};

enum class ScatterMode : uint8_t { replace, add, mul, min, max };

struct ScatterAttrs {
  int64_t axis = 0;
  ScatterMode mode = ScatterMode::replace;
  bool operator==(const ScatterAttrs&) const = default;
};

enum class ReduceKind : uint8_t { sum, mean, product, min, max };

/// Axes ascend. Over no elements the result is the kind's identity, and NaN for a float mean.
struct ReduceAttrs {
  ReduceKind kind = ReduceKind::sum;
  Ints axes;
  bool operator==(const ReduceAttrs&) const = default;
};

struct ArgReduceAttrs {
  int64_t axis = 0;
  bool smallest = false;
  bool last_of_equals = false;
  bool operator==(const ArgReduceAttrs&) const = default;
};

struct CumsumAttrs {
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
  bool operator==(const CumsumAttrs&) const = default;
};

/// How far a back end may round the operands of a product of floats. None has to.
enum class Rounding : uint8_t {
  none,
  bfloat16,
  /// The first operand to 8 bits, with a scale for each short run along the summed axis.
  bytes,
};

struct MatMulAttrs {
  /// `b` is [..., N, K], as linear layers store it.
  bool transpose_b = false;
  Rounding rounding = Rounding::none;
  bool operator==(const MatMulAttrs&) const = default;
};

/// Each list has one entry a spatial axis. The data is [batch, channels, spatial...], or with
/// `channels_last` [batch, spatial..., channels]; the weight's layout is the same for both.
struct ConvAttrs {
  Ints strides;
  Ints dilations;
  Shape before;
  Shape after;
  int64_t groups = 1;
  bool channels_last = false;
  Rounding rounding = Rounding::none;
  bool operator==(const ConvAttrs&) const = default;
};

enum class PoolKind : uint8_t { max, average };

/// As ConvAttrs. Padding never wins a maximum, and NaN always does.
struct PoolAttrs {
  PoolKind kind = PoolKind::max;
  Ints window;
  Ints strides;
  Ints dilations;
  Shape before;
  Shape after;
  /// Adds a last, partial window where one starts within the data or the padding before it.
  bool ceil_mode = false;
  /// An average's divisor counts the padding, but never what `ceil_mode` adds beyond it.
  bool count_padding = false;
  bool channels_last = false;
  bool operator==(const PoolAttrs&) const = default;
};

/// `host/functions` defines the names. The result has `dtype` and `shape`; the lists are the function's own.
struct CallAttrs {
  std::string function;
  DType dtype = DType::f32;
  Shape shape;
  Ints integers;
  std::vector<float> reals;
  bool operator==(const CallAttrs&) const = default;
};

/// Which of the source model's kept nodes it is, and the type of its result.
struct ForeignAttrs {
  int64_t node = 0;
  DType dtype = DType::f32;
  Shape shape;
  bool operator==(const ForeignAttrs&) const = default;
};

struct GeluAttrs {
  bool tanh_approximation = false;
  bool operator==(const GeluAttrs&) const = default;
};

struct SoftmaxAttrs {
  int64_t axis = 0;
  bool logarithm = false;
  bool operator==(const SoftmaxAttrs&) const = default;
};

/// d / sqrt(mean(d * d) + epsilon) * scale + bias over the ascending `axes`, where d is x less its mean,
/// or x itself for `rms`.
struct NormalizeAttrs {
  Ints axes;
  float epsilon = 0;
  bool rms = false;
  bool operator==(const NormalizeAttrs&) const = default;
};

struct AttentionAttrs {
  float scale = 1;
  /// Weights that the softmax makes NaN, as for a row that is masked whole, become 0.
  bool zero_nan_weights = false;
  bool operator==(const AttentionAttrs&) const = default;
};

/// The elements of a small int64 tensor of static `shape`.
struct DimsAttrs {
  Ints shape;
  std::vector<Dim> values;
  bool operator==(const DimsAttrs&) const = default;
};

/// A size in `shapes`, or of a region's input, that is a bare symbol which nothing before defines is
/// bound from the actual value. That is how a size comes to depend on the branch or the iteration. Any
/// other size there is a claim that only a run can check, so the runtime must compare it.
struct ControlAttrs {
  /// One a result.
  std::vector<Shape> shapes;
  /// How many values a loop carries.
  int64_t carried = 0;
  bool operator==(const ControlAttrs&) const = default;
};

using Attributes =
    std::variant<std::monostate, ClampAttrs, CastAttrs, FenceAttrs, ShapeAttrs, TransposeAttrs, SliceAttrs,
                 AxisAttrs, PadAttrs, ScatterAttrs, ReduceAttrs, ArgReduceAttrs, CumsumAttrs, MatMulAttrs,
                 ConvAttrs, PoolAttrs, CallAttrs, ForeignAttrs, GeluAttrs, SoftmaxAttrs, NormalizeAttrs,
                 AttentionAttrs, DimsAttrs, ControlAttrs>;

size_t hash(const Attributes& attributes);
/// The same attributes with every Dim a constant.
Attributes evaluate(const Attributes& attributes, const Bindings& bindings);
void collect_symbols(const Attributes& attributes, std::vector<Symbol>& symbols);

}  // namespace sprat::ir
