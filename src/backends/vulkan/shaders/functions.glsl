// Elementary functions. Vulkan's own may be far off for large arguments, or differ between devices. The
// polynomials are those of the CPU's kernels. NaN gives NaN.

// A kernel that chooses among operations says which it may meet, so that the others never reach the driver.
#ifndef USES
#define USES(code) true
#endif
#define WHEN(code) if (USES(code)) if (op == code)

vec4 keeping_nan(vec4 x, vec4 y) { return mix(y, x, is_nan(x)); }
vec4 with_sign_of(vec4 x, vec4 size) { return uintBitsToFloat(floatBitsToUint(size) | (floatBitsToUint(x) & 0x80000000u)); }
vec4 magnitude(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0x7fffffffu); }
vec4 negated(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u); }
vec4 lesser(vec4 a, vec4 b) { return keeping_nan(b, keeping_nan(a, min(a, b))); }
vec4 greater(vec4 a, vec4 b) { return keeping_nan(b, keeping_nan(a, max(a, b))); }
vec4 clamped(vec4 x, vec4 low, vec4 high) { return keeping_nan(x, min(max(x, low), high)); }
vec4 power_of_two(ivec4 n) { return intBitsToFloat((n + 127) << 23); }

const float kLn2 = 0.693147181;
// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
const float kLn2High = 0.693359375;
const float kLn2Low = -2.12194440e-4;

// Correctly rounded wherever the operands and the result are normal. A device's own quotient may be off by
// 2.5 units in the last place, which would move a quantised value by a step.
vec4 quotient(vec4 a, vec4 b) {
  const uvec4 a_bits = floatBitsToUint(a), b_bits = floatBitsToUint(b);
  const ivec4 a_exponent = ivec4(a_bits >> 23 & 255u), b_exponent = ivec4(b_bits >> 23 & 255u);
  const ivec4 divisor = ivec4(b_bits & 0x7fffffu | 0x800000u);
  ivec4 dividend = ivec4(a_bits & 0x7fffffu | 0x800000u);
  const ivec4 is_less = ivec4(lessThan(dividend, divisor));
  dividend <<= is_less;

  // 25 bits of it. The remainder of the estimate is small, so its low 32 bits are all of it.
  ivec4 digits = ivec4(vec4(dividend) / vec4(divisor) * 16777216.0);
  digits += ivec4(roundEven(vec4((dividend << 24) - digits * divisor) / vec4(divisor)));
  digits += ((dividend << 24) - digits * divisor) >> 31;
  // A quotient never lies exactly between two floats.
  const ivec4 exponent = a_exponent - b_exponent - is_less + 127;
  const uvec4 exact = uvec4(((exponent - 1) << 23) + ((digits + 1) >> 1)) | ((a_bits ^ b_bits) & 0x80000000u);
  const ivec4 least = min(min(a_exponent, b_exponent), exponent), most = max(max(a_exponent, b_exponent), exponent);
  return mix(a / b, uintBitsToFloat(exact), both(greaterThan(least, ivec4(0)), lessThan(most, ivec4(255))));
}

// `precision_type` is that of `x`.
uvec4 quantized(uint precision_type, uint type, vec4 x, vec4 scale, uvec4 zero_point) {
  const vec4 steps = uintBitsToFloat(narrowed(precision_type, floatBitsToUint(quotient(x, scale))));
  return saturated(type, mix(roundEven(steps) + as_floats(type, zero_point), vec4(-1e30), is_nan(steps)));
}

vec4 exponential(vec4 x) {
  const vec4 a = min(max(x, -105.0), 89.0);
  const vec4 n = roundEven(a * 1.44269504);
  precise vec4 r = (a - n * kLn2High) - n * kLn2Low;
  const vec4 tail = 0.499999934 + r * (0.166665199 + r * (0.041668388 + r * (0.00836880969 + r * 0.00138151045)));
  // 2^n in two factors, so that the result overflows and underflows where it should.
  const ivec4 first = ivec4(n) >> 1;
  precise vec4 y = ((r * r * tail + r) + 1.0) * power_of_two(first) * power_of_two(ivec4(n) - first);
  return keeping_nan(x, y);
}

vec4 logarithm(vec4 x) {
  const int kRootOfHalf = 0x3f3504f3;
  const ivec4 bits = floatBitsToInt(x);
  const bvec4 is_subnormal = lessThan(bits, ivec4(0x800000));
  const ivec4 offset = mix(bits, floatBitsToInt(vec4(bits)), is_subnormal) - kRootOfHalf;
  const vec4 n = vec4((offset >> 23) - 149 * ivec4(is_subnormal));
  precise vec4 f = intBitsToFloat((offset & 0x7fffff) + kRootOfHalf) - 1.0;
  const vec4 rest = -0.166111457 + f * (0.141634534 + f * (-0.13208822 + f * (0.130049481 + f * -0.078234501)));
  const vec4 tail = -0.499999892 + f * (0.333333083 + f * (-0.250015222 + f * (0.200030162 + f * rest)));
  precise vec4 y = n * kLn2High + ((f * f * tail + n * kLn2Low) + f);
  y = mix(mix(x, y, is_finite(x)), not_a_number(), lessThan(bits, ivec4(0)));
  return mix(y, negated(infinity()), equal(bits << 1, ivec4(0)));
}

vec4 power(vec4 x, vec4 y) {
  const bvec4 is_whole = equal(floor(y), y);
  const bvec4 is_odd = both(is_whole, notEqual(floor(y * 0.5), y * 0.5));
  vec4 size = exponential(y * logarithm(magnitude(x)));
  size = mix(size, vec4(1), both(equal(magnitude(x), vec4(1)), not(is_nan(y))));
  size = mix(size, with_sign_of(x, size), is_odd);
  size = mix(size, not_a_number(), both(both(lessThan(x, vec4(0)), is_finite(x)), not(is_whole)));
  size = mix(size, x, equal(y, vec4(1)));
  return mix(size, vec4(1), either(equal(y, vec4(0)), equal(x, vec4(1))));
}

// Word `index` of the binary digits of 2 / pi, after a word of zeros.
uvec4 two_over_pi(ivec4 index) {
  uvec4 word = mix(uvec4(0), uvec4(0xa2f9836eu), equal(index, ivec4(1)));
  word = mix(word, uvec4(0x4e441529u), equal(index, ivec4(2)));
  word = mix(word, uvec4(0xfc2757d1u), equal(index, ivec4(3)));
  word = mix(word, uvec4(0xf534ddc0u), equal(index, ivec4(4)));
  word = mix(word, uvec4(0xdb629599u), equal(index, ivec4(5)));
  word = mix(word, uvec4(0x3c439041u), equal(index, ivec4(6)));
  return mix(word, uvec4(0xfe5163abu), equal(index, ivec4(7)));
}

uvec4 digits_from(ivec4 bit) {
  const uvec4 shift = uvec4(bit & 31);
  return two_over_pi(bit >> 5) << shift | (two_over_pi((bit >> 5) + 1) >> 1) >> (31u - shift);
}

// The sine of |x| plus so many quarter turns. The argument is reduced in integers, so exactly at any size.
vec4 sine_of_size(vec4 x, uint more_quarters) {
  const vec4 a = magnitude(x);
  const uvec4 mantissa = floatBitsToUint(a) & 0x7fffffu | 0x800000u;
  // Earlier digits would only add whole turns.
  const ivec4 first = max((floatBitsToInt(a) >> 23) - 120, 0);
  uvec4 carry, high, low, unused_low;
  umulExtended(mantissa, digits_from(first + 64), carry, unused_low);
  umulExtended(mantissa, digits_from(first + 32), high, low);
  low = uaddCarry(low, carry, carry);
  high += mantissa * digits_from(first) + carry;

  // The top two bits count quarter turns, and the rest is a signed fraction of one.
  const bvec4 is_small = lessThan(a, vec4(0.785398));
  const uvec4 quarters = mix((high + 0x20000000u) >> 30, uvec4(0), is_small) + more_quarters;
  const ivec4 top = ivec4(high << 2 | low >> 30);
  const uvec4 flip = uvec4(top >> 31);
  precise vec4 size = (vec4(uvec4(top) ^ flip) + vec4((low << 2) ^ flip) * 2.32830644e-10) * 3.65729520e-10;
  const vec4 r = mix(with_sign_of(intBitsToFloat(top), size), a, is_small);

  const vec4 s = r * r;
  const vec4 sine = r + r * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880))));
  const vec4 cosine = 1.0 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 + s * (-1.0 / 3628800)))));
  const uvec4 bits = floatBitsToUint(mix(sine, cosine, bvec4(quarters & 1u))) ^ (quarters & 2u) << 30;
  return mix(not_a_number(), uintBitsToFloat(bits), is_finite(x));
}

vec4 sine(vec4 x) { return uintBitsToFloat(floatBitsToUint(sine_of_size(x, 0)) ^ (floatBitsToUint(x) & 0x80000000u)); }
vec4 cosine(vec4 x) { return sine_of_size(x, 1); }

// The argument is brought within tan(pi / 8) of 0, where the series is short.
vec4 arctangent(vec4 x) {
  const vec4 size = min(magnitude(x), 1e30);
  const bvec4 is_middling = greaterThan(size, vec4(0.414213562)), is_large = greaterThan(size, vec4(2.41421356));
  const vec4 r = mix(mix(size, (size - 1.0) / (size + 1.0), is_middling), -1.0 / size, is_large), s = r * r;
  const vec4 start = mix(mix(vec4(0), vec4(0.785398163), is_middling), vec4(1.57079633), is_large);
  const vec4 rest = -1.0 / 3 + s * (1.0 / 5 + s * (-1.0 / 7 + s * (1.0 / 9 + s * (-1.0 / 11 + s * (1.0 / 13 - s * (1.0 / 15))))));
  return keeping_nan(x, with_sign_of(x, start + (r + r * s * rest)));
}

vec4 sigmoid(vec4 x) {
  const vec4 e = exponential(negated(magnitude(x)));
  return mix(vec4(1), e, lessThan(x, vec4(0))) / (e + 1.0);
}

vec4 hyperbolic_tangent(vec4 x) {
  const vec4 a = magnitude(x), s = a * a;
  const vec4 tail = -0.333332843 + s * (0.133315018 + s * (-0.0537444313 + s * (0.0206538052 + s * -0.00572081895)));
  const vec4 e = exponential(a * -2.0);
  return with_sign_of(x, mix((1.0 - e) / (1.0 + e), a * s * tail + a, lessThan(a, vec4(0.625))));
}

vec4 error_function(vec4 x) {
  const vec4 a = min(magnitude(x), 4.0), s = a * a;
  const vec4 late = -0.0268544445 + s * (0.00518953525 + s * (-0.000802084056 + s * 7.88911726e-05));
  const vec4 below_one = a * (1.12837917 + s * (-0.376126271 + s * (0.112836002 + s * late)));
  const vec4 later = -0.148642191 + a * (0.0314537635 + a * (-0.00423973598 + a * 0.000267596081));
  const vec4 log2_of_rest = -0.0005117146 + a * (-1.62596914 + a * (-0.920775287 + a * later));
  const vec4 size = mix(1.0 - exponential(log2_of_rest * kLn2), below_one, lessThan(a, vec4(1)));
  return keeping_nan(x, with_sign_of(x, size));
}

vec4 gelu(vec4 x) {
  // The normal distribution's tail beyond |x| is 2 to a polynomial, which has fallen to nothing by 14.
  const vec4 a = min(magnitude(x), 14.0);
  const vec4 late = -0.0530276568 + a * (0.00782349832 + a * (-0.000689339584 + a * 2.38614125e-05));
  const vec4 tail = exponential((-1.0 + a * (-1.15112184 + a * (-0.459041522 + a * late))) * kLn2);
  return x * mix(1.0 - tail, mix(vec4(0), tail, lessThan(a, vec4(14))), lessThan(x, vec4(0)));
}

// Those that a product can end in. The bounds are a clamp's.
vec4 activation(uint op, vec4 x, vec4 low, vec4 high) {
  WHEN(kClamp) return clamped(x, low, high);
  WHEN(kHardSwish) return x * clamped(x * (1.0 / 6) + 0.5, vec4(0), vec4(1));
  WHEN(kGelu) return gelu(x);
  WHEN(kGeluTanh) return x * sigmoid(x * (1.59576912 + x * x * (1.59576912 * 0.044715)));
  WHEN(kSilu) return x * sigmoid(x);
  WHEN(kSigmoid) return sigmoid(x);
  WHEN(kTanh) return hyperbolic_tangent(x);
  return x;
}
