// One elementwise operation on four lanes of a type of up to 32 bits.
#include "functions.glsl"

// Each result is rounded on its own, as the graph states it.
vec4 float_operation(uint op, vec4 a, vec4 b, vec4 c) {
  precise vec4 sum = a + b, difference = a - b, product = a * b;
  WHEN(kAdd) return sum;
  WHEN(kSub) return difference;
  WHEN(kMul) return product;
  WHEN(kDiv) return quotient(a, b);
  WHEN(kMin) return lesser(a, b);
  WHEN(kMax) return greater(a, b);
  WHEN(kAbs) return magnitude(a);
  WHEN(kNeg) return negated(a);
  WHEN(kSign) return mix(a, with_sign_of(a, vec4(1)), greaterThan(magnitude(a), vec4(0)));
  WHEN(kFloor) return floor(a);
  WHEN(kCeil) return ceil(a);
  WHEN(kRound) return roundEven(a);
  WHEN(kSqrt) return mix(sqrt(a), not_a_number(), lessThan(a, vec4(0)));
  WHEN(kExp) return exponential(a);
  WHEN(kLog) return logarithm(a);
  WHEN(kSin) return sine(a);
  WHEN(kCos) return cosine(a);
  WHEN(kAtan) return arctangent(a);
  WHEN(kErf) return error_function(a);
  WHEN(kPow) return power(a, b);
  return activation(op, a, b, c);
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
  WHEN(kAdd) return a + b;
  WHEN(kSub) return a - b;
  WHEN(kMul) return a * b;
  WHEN(kMin) return mix(a, b, is_less(type, b, a));
  WHEN(kMax) return mix(a, b, is_less(type, a, b));
  WHEN(kNeg) return 0u - a;
  WHEN(kAbs) return is_signed(type) ? uvec4(abs(ivec4(a))) : a;
  WHEN(kSign) return is_signed(type) ? uvec4(sign(ivec4(a))) : min(a, 1u);
  WHEN(kNot) return a ^ 1u;
  WHEN(kAnd) return a & b;
  return op == kOr ? a | b : a ^ b;
}

uvec4 converted(uint type, uint to, uvec4 a) {
  if (to == kBool) return uvec4(not(is_equal(type, a, uvec4(0))));
  if (is_float(to)) return floatBitsToUint(as_floats(type, a));
  return is_float(type) ? saturated(to, uintBitsToFloat(a)) : a;
}

uvec4 operation(uint op, uint type, uint to, uvec4 a, uvec4 b, uvec4 c) {
  WHEN(kSelect) return mix(c, b, bvec4(a));
  WHEN(kCast) return converted(type, to, a);
  WHEN(kIsNan) return uvec4(is_nan(uintBitsToFloat(a)));
  WHEN(kEqual) return uvec4(is_equal(type, a, b));
  WHEN(kLess) return uvec4(is_less(type, a, b));
  WHEN(kLessEqual) return uvec4(either(is_less(type, a, b), is_equal(type, a, b)));
  WHEN(kQuantize) return quantized(type, to, uintBitsToFloat(a), uintBitsToFloat(b), c);
  WHEN(kDequantize) {
    precise vec4 y = mix(vec4(a - c), negated(vec4(c - a)), is_less(type, a, c)) * uintBitsToFloat(b);
    return floatBitsToUint(y);
  }
  if (!is_float(type)) return integer_operation(op, type, a, b);
  return floatBitsToUint(float_operation(op, uintBitsToFloat(a), uintBitsToFloat(b), uintBitsToFloat(c)));
}
