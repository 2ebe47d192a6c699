// One elementwise operation on four lanes of a type of up to 32 bits.
#include "functions.glsl"

// Each result is rounded on its own, as the graph states it.
vec4 float_operation(uint op, vec4 a, vec4 b, vec4 c) {
  precise vec4 y;
  if (op == kAdd) y = a + b;
  else if (op == kSub) y = a - b;
  else if (op == kMul) y = a * b;
  else if (op == kDiv) return quotient(a, b);
  else if (op == kMin) return lesser(a, b);
  else if (op == kMax) return greater(a, b);
  else if (op == kAbs) return magnitude(a);
  else if (op == kNeg) return negated(a);
  else if (op == kSign) return mix(a, with_sign_of(a, vec4(1)), greaterThan(magnitude(a), vec4(0)));
  else if (op == kFloor) return floor(a);
  else if (op == kCeil) return ceil(a);
  else if (op == kRound) return roundEven(a);
  else if (op == kSqrt) return mix(sqrt(a), not_a_number(), lessThan(a, vec4(0)));
  else if (op == kExp) return exponential(a);
  else if (op == kLog) return logarithm(a);
  else if (op == kSin) return sine(a);
  else if (op == kCos) return cosine(a);
  else if (op == kErf) return error_function(a);
  else if (op == kPow) return power(a, b);
  else return activation(op, a, b, c);
  return y;
}

bvec4 is_less(uint type, uvec4 a, uvec4 b) {
  if (is_float(type)) return lessThan(uintBitsToFloat(a), uintBitsToFloat(b));
  return is_signed(type) ? lessThan(ivec4(a), ivec4(b)) : lessThan(a, b);
}

bvec4 is_equal(uint type, uvec4 a, uvec4 b) {
  if (!is_float(type)) return equal(a, b);
  return either(both(equal(a, b), not(is_nan(uintBitsToFloat(a)))), equal((a | b) << 1, uvec4(0)));
}

uvec4 integer_operation(uint op, uint type, uvec4 a, uvec4 b) {
  if (op == kAdd) return a + b;
  if (op == kSub) return a - b;
  if (op == kMul) return a * b;
  if (op == kMin) return mix(a, b, is_less(type, b, a));
  if (op == kMax) return mix(a, b, is_less(type, a, b));
  if (op == kNeg) return 0u - a;
  if (op == kAbs) return is_signed(type) ? uvec4(abs(ivec4(a))) : a;
  if (op == kSign) return is_signed(type) ? uvec4(sign(ivec4(a))) : min(a, 1u);
  if (op == kNot) return a ^ 1u;
  if (op == kAnd) return a & b;
  return op == kOr ? a | b : a ^ b;
}

uvec4 converted(uint type, uint to, uvec4 a) {
  if (to == kBool) return uvec4(not(is_equal(type, a, uvec4(0))));
  if (is_float(to)) return floatBitsToUint(as_floats(type, a));
  return is_float(type) ? saturated(to, uintBitsToFloat(a)) : a;
}

uvec4 operation(uint op, uint type, uint to, uvec4 a, uvec4 b, uvec4 c) {
  if (op == kSelect) return mix(c, b, bvec4(a));
  if (op == kCast) return converted(type, to, a);
  if (op == kIsNan) return uvec4(is_nan(uintBitsToFloat(a)));
  if (op == kEqual) return uvec4(is_equal(type, a, b));
  if (op == kLess) return uvec4(is_less(type, a, b));
  if (op == kLessEqual) return uvec4(either(is_less(type, a, b), is_equal(type, a, b)));
  if (op == kQuantize) return quantized(type, to, uintBitsToFloat(a), uintBitsToFloat(b), c);
  if (op == kDequantize) {
    precise vec4 y = mix(vec4(a - c), negated(vec4(c - a)), is_less(type, a, c)) * uintBitsToFloat(b);
    return floatBitsToUint(y);
  }
  if (!is_float(type)) return integer_operation(op, type, a, b);
  return floatBitsToUint(float_operation(op, uintBitsToFloat(a), uintBitsToFloat(b), uintBitsToFloat(c)));
}
