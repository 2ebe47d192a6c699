// The operators. Axes are never negative, and nothing here knows of ONNX's opsets.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sprat::ir {

/// The operands of an elementwise operator broadcast, and each has either the result's rank or rank 0.
/// They share one element type, except where a line says otherwise. Integers wrap around.
enum class Op : uint8_t {
  // Elementwise, one operand.
  abs,
  neg,
  sign,
  floor,
  ceil,
  round,  ///< Ties to even.
  sqrt,
  exp,
  log,
  sin,
  cos,
  atan,
  tanh,
  erf,
  sigmoid,
  clamp,  ///< Floats: min(max(x, low), high), and NaN stays NaN. ClampAttrs; a ReLU is clamp(0, inf).
  is_nan,
  logical_not,
  cast,  ///< CastAttrs. Float to integer truncates and saturates, NaN giving 0; to boolean is `x != 0`.
  /// Gives its operand; FenceAttrs. No pattern matches across one. It exists only while the passes run.
  fence,

  // Elementwise, two operands.
  add,
  sub,
  mul,
  div,  ///< Integers truncate; an integer divided by zero is an error, as in the remainders.
  pow,
  floor_mod,  ///< Has the divisor's sign.
  trunc_mod,  ///< Has the dividend's sign.
  min,        ///< NaN if either is, as for max.
  max,
  equal,
  less,
  less_equal,
  logical_and,
  logical_or,
  logical_xor,

  // Elementwise, three operands.
  select,  ///< (boolean condition, if_true, if_false)
  /// (x, scale, integer zero point): round(x / scale) + zero point, saturated to the zero point's type. The
  /// quotient is rounded to x's type first, and ties go to even. Scales by axis or by block are broadcasts.
  quantize,
  /// (integer x, float scale, zero point of x's type): (x - zero point) * scale, in the scale's type.
  dequantize,

  // Moving data.
  reshape,    ///< ShapeAttrs.
  broadcast,  ///< ShapeAttrs, of the operand's rank; or the operand has rank 0.
  transpose,  ///< TransposeAttrs.
  slice,      ///< SliceAttrs.
  concat,     ///< AxisAttrs; one operand or more.
  pad,        ///< (x, fill value of rank 0), PadAttrs.

  // Indexing, as in ONNX. Indices are int32 or int64, count from the end if negative, and are an error
  // if out of range.
  gather,            ///< (x, indices), AxisAttrs.
  gather_elements,   ///< (x, indices), AxisAttrs.
  gather_nd,         ///< (x, indices), AxisAttrs, whose axis is the number of batch axes.
  scatter_elements,  ///< (x, indices, updates), ScatterAttrs.
  scatter_nd,        ///< (x, indices, updates), ScatterAttrs with axis 0.

  // Along axes.
  reduce,      ///< ReduceAttrs. Reduced axes stay, with size 1.
  arg_reduce,  ///< ArgReduceAttrs; int64. The axis stays, with size 1.
  cumsum,      ///< CumsumAttrs.
  /// Of rank 0: the float32 scale and the uint8 zero point that spread a float32 tensor's range, with 0 in
  /// it, over 0 to 255.
  dynamic_scale,
  dynamic_zero_point,

  /// (a, b), MatMulAttrs. `a` has rank 2 or more. `b` has rank 2, or `a`'s rank with batch axes that
  /// broadcast.
  matmul,
  /// (a, b, a's zero point, b's zero point), MatMulAttrs: the int32 product of 8-bit integers less their
  /// zero points. Each of those has its operand's type, and rank 0 or broadcasts to it.
  integer_matmul,
  conv,  ///< (x, weight[out, in / groups, window...], optional bias[out]), ConvAttrs.
  /// (x, weight, x's zero point, the weight's zero point), ConvAttrs: as integer_matmul. Padding counts
  /// as the zero point. That of x has rank 0; the weight's has rank 0, or has one element for each filter.
  integer_conv,
  pool,  ///< PoolAttrs.
  /// (gates[D, T, B, 4H], recurrence[D, 4H, H], hidden[D, B, H], cell[D, B, H], optional peepholes[D, 3H]):
  /// D layers of long short-term memory, side by side and forward in time. `gates` has the inputs' share of
  /// the input, output, forget and cell gates. The result, [2, D, T, B, H], is each step's hidden and cell
  /// state.
  lstm,

  iota,  ///< No operands; int64 0, 1, 2... ShapeAttrs of rank 1.
  /// Any operands; CallAttrs. A pure function of the host, for what is too rare to be a primitive.
  call,
  /// A node of the source model that is carried through the passes to be written out again; ForeignAttrs.
  /// Nothing can run it.
  foreign,

  // Composites: a back end takes one whole, or gets the pieces from decompose().
  gelu,        ///< Elementwise; GeluAttrs.
  silu,        ///< Elementwise: x * sigmoid(x).
  hard_swish,  ///< Elementwise: x * clamp(x / 6 + 1 / 2, 0, 1).
  softmax,     ///< SoftmaxAttrs.
  /// (x, optional scale, optional bias), NormalizeAttrs. Scale and bias have x's rank and broadcast to it.
  normalize,
  /// (q[..., Lq, D], k[..., Lk, D], v[..., Lk, Dv], optional mask), AttentionAttrs:
  /// softmax(scale * q @ transpose(k) + mask) @ v. All have one rank and type. Batch axes broadcast, as
  /// do the mask's last two axes to [Lq, Lk].
  attention,

  // The runtime's own: no back end sees them.
  dims,       ///< No operands; DimsAttrs. An int64 tensor of sizes.
  read_dims,  ///< (int64 tensor), DimsAttrs whose values are new symbols, which it binds. No results.
  /// No operands; int64[2]: a stream of this node's own, and how often the node has run in the session.
  random_key,
  /// (boolean condition of rank 0, arguments...), ControlAttrs. Both regions take the arguments; the
  /// first runs if the condition holds.
  branch,
  /// (int64 most iterations, boolean go on, carried..., arguments...), ControlAttrs. The region takes
  /// (int64 iteration, carried..., arguments...) and gives (boolean go on, carried..., items...). The
  /// results are the carried values, then each item stacked along a new first axis.
  loop,
};

inline constexpr int kOpCount = static_cast<int>(Op::loop) + 1;

/// Its name above, which the text form uses.
std::string_view to_string(Op op);
std::optional<Op> op_named(std::string_view name);

/// The elementwise composites count too.
bool is_elementwise(Op op);
bool is_commutative(Op op);
bool is_composite(Op op);
bool belongs_to_runtime(Op op);

}  // namespace sprat::ir
