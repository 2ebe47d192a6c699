// 64-bit integers as a low and a high word, since many phones lack them; and the operations that need loops.

bool is_below_zero(bool has_sign, uvec2 a) { return has_sign && int(a.y) < 0; }

bool is_less(bool has_sign, uvec2 a, uvec2 b) {
  if (a.y == b.y) return a.x < b.x;
  return has_sign ? int(a.y) < int(b.y) : a.y < b.y;
}

uvec2 plus(uvec2 a, uvec2 b) {
  const uint low = a.x + b.x;
  return uvec2(low, a.y + b.y + uint(low < a.x));
}

uvec2 minus(uvec2 a, uvec2 b) { return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x)); }
uvec2 negated_if(bool condition, uvec2 a) { return condition ? minus(uvec2(0), a) : a; }
uvec2 doubled(uvec2 a) { return uvec2(a.x << 1, a.y << 1 | a.x >> 31); }

uvec2 times(uvec2 a, uvec2 b) {
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}

// The truncated quotient, and then the remainder. What a divisor of zero gives is never used.
uvec4 divided(bool has_sign, uvec2 a, uvec2 b) {
  const bool a_is_negative = is_below_zero(has_sign, a), b_is_negative = is_below_zero(has_sign, b);
  uvec2 digits = negated_if(a_is_negative, a), rest = uvec2(0);
  const uvec2 divisor = negated_if(b_is_negative, b);
  if ((digits.y | divisor.y) == 0) {
    rest.x = digits.x % max(divisor.x, 1u);
    digits.x /= max(divisor.x, 1u);
  } else {
    for (int bit = 0; bit < 64; ++bit) {
      const bool overflows = int(rest.y) < 0;
      rest = doubled(rest) | uvec2(digits.y >> 31, 0);
      const bool fits = overflows || !is_less(false, rest, divisor);
      rest = fits ? minus(rest, divisor) : rest;
      digits = doubled(digits) | uvec2(fits, 0);
    }
  }
  return uvec4(negated_if(a_is_negative != b_is_negative, digits), negated_if(a_is_negative, rest));
}

uvec2 raised(uvec2 base, uvec2 exponent) {
  uvec2 y = uvec2(1, 0);
  for (; exponent != uvec2(0); exponent = uvec2(exponent.x >> 1 | exponent.y << 31, exponent.y >> 1)) {
    if ((exponent.x & 1u) != 0) y = times(y, base);
    base = times(base, base);
  }
  return y;
}

float wide_to_float(bool has_sign, uvec2 a) {
  const uvec2 size = negated_if(is_below_zero(has_sign, a), a);
  const int shift = findMSB(size.y) + 1;
  uint top = size.x;
  // The bits that go still decide a tie.
  if (shift > 0) top = size.y << (32 - shift) | (size.x >> 1) >> (shift - 1) | uint(size.x << (32 - shift) != 0);
  const float y = float(top) * intBitsToFloat((shift + 127) << 23);
  return is_below_zero(has_sign, a) ? -y : y;
}

uvec2 float_to_wide(bool has_sign, float x) {
  if (is_nan(vec4(x)).x || (!has_sign && x < 0)) return uvec2(0);
  const float size = abs(x);
  if (has_sign && size >= 9223372036854775808.0) return x < 0 ? uvec2(0, 0x80000000u) : uvec2(~0u, 0x7fffffffu);
  if (size >= 18446744073709551616.0) return uvec2(~0u);
  const float high = floor(size * 2.3283064365386963e-10);
  return negated_if(x < 0, uvec2(size - high * 4294967296.0, high));
}

// Exact, as C's fmod: a long division of the mantissas.
float float_remainder(float a, float b) {
  const uvec2 size = floatBitsToUint(vec2(a, b)) & 0x7fffffffu;
  if (size.x >= 0x7f800000u || size.y > 0x7f800000u || size.y == 0) return not_a_number().x;
  if (size.x < size.y) return a;
  const ivec2 exponent = max(ivec2(size >> 23), 1);
  const uvec2 mantissa = size - (uvec2(exponent - 1) << 23);
  uint rest = mantissa.x % mantissa.y;
  for (int left = exponent.x - exponent.y; left > 0; left -= 8) rest = (rest << min(left, 8)) % mantissa.y;
  const int shift = min(23 - findMSB(rest), exponent.y - 1);
  const uint bits = rest == 0 ? 0u : (rest << shift) + (uint(exponent.y - 1 - shift) << 23);
  return uintBitsToFloat(bits | (floatBitsToUint(a) & 0x80000000u));
}
