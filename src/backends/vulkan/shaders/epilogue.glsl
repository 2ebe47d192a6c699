// What follows the sums of a product or a convolution: a scale, a bias, a residual before or after the
// activation, and a quantisation. With INTEGER the sums are int32. The kernel's parameters begin with
// EPILOGUE_PARAMETERS, and its own constants are numbered from 11.

layout(constant_id = 9) const uint kActivation = kNone;
layout(constant_id = 10) const bool kResidualIsLast = false;

#define USES(code) (kActivation == code)
#include "functions.glsl"

#ifdef INTEGER
#define SUMS ivec4
#define TERM int
#define TERMS_OF(bits) ivec4(bits)
#else
#define SUMS vec4
#define TERM float
#define TERMS_OF(bits) uintBitsToFloat(bits)
#endif

INPUT(a, 1) INPUT(b, 2) INPUT(bias, 3) INPUT(residual, 4) INPUT(scale, 5) INPUT(a_zero, 6) INPUT(b_zero, 7)

// All that is the same in every row.
struct Columns {
  vec4 scale;
  vec4 bias;
};

Columns columns_of(Quad quad) {
  return Columns(scale_floats(scale_at(quad), quad.last), bias_floats(bias_at(quad), quad.last));
}

void finish(SUMS sums, Columns own, int residual_offset, int result_offset, int last) {
#ifdef INTEGER
  if (result_type == kI32) {
    store_four(result_offset, last, uvec4(sums));
    return;
  }
#endif
  precise vec4 sum = vec4(sums);
  if (has_scale) sum *= own.scale;
  if (has_bias) sum += own.bias;
  const vec4 other = residual_floats(residual_offset, last);
  if (has_residual && !kResidualIsLast) sum += other;
  vec4 y = activation(kActivation, sum, vec4(low), vec4(high));
  if (has_residual && kResidualIsLast) y += other;
  store_four(result_offset, last,
             is_float(result_type) ? floatBitsToUint(y) : quantized(kF32, result_type, y, vec4(result_scale), uvec4(result_zero)));
}
