// Element types, with nothing but 32-bit arithmetic and storage, which is all that every device has. Types are
// specialisation constants, so the driver keeps one branch of each function.

// Macros, so that those of a specialisation constant are constants too.
#define IS_AMONG(type, mask) (((mask) >> (type) & 1u) != 0u)
#define is_float(type) ((type) <= kBf16)
#define is_signed(type) IS_AMONG(type, 1u << kI8 | 1u << kI16 | 1u << kI32 | 1u << kI64)
#define is_wide(type) IS_AMONG(type, 1u << kI64 | 1u << kU64)
#define log2_per_word(type) \
  (2 * int((1u << kI8 | 1u << kU8 | 1u << kBool) >> (type) & 1u) + int((1u << kF16 | 1u << kBf16 | 1u << kI16 | 1u << kU16) >> (type) & 1u))
#define bits_of(type) (32 >> log2_per_word(type))
#define mask_of(type) (0xffffffffu >> (32 - bits_of(type)))
#define word_of(type, at) ((at) >> log2_per_word(type))
#define shift_of(type, at) ((at) * bits_of(type) & 31)

// By the bits, because a driver may assume that no float is NaN.
bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }
bvec4 is_finite(vec4 x) { return lessThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }
bvec4 both(bvec4 a, bvec4 b) { return mix(bvec4(false), b, a); }
bvec4 either(bvec4 a, bvec4 b) { return mix(b, bvec4(true), a); }
vec4 not_a_number() { return uintBitsToFloat(uvec4(0x7fc00000u)); }
vec4 infinity() { return uintBitsToFloat(uvec4(0x7f800000u)); }

// From the low bits of each lane.
uvec4 extended(uint type, uvec4 bits) {
  if (bits_of(type) == 32) return bits;
  if (type == kBf16) return bits << 16;
  if (type == kF16) {
    const uvec2 pairs = (bits.xz & 0xffffu) | bits.yw << 16;
    return floatBitsToUint(vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y)));
  }
  if (type == kBool) return min(bits & 255u, 1u);
  const int spare = 32 - bits_of(type);
  return is_signed(type) ? uvec4(ivec4(bits << spare) >> spare) : bits & mask_of(type);
}

uint unpack_one(uint type, uint word, int at) { return extended(type, uvec4(word >> shift_of(type, at))).x; }

uvec4 unpack_four(uint type, uvec2 words) {
  return extended(type, words.xxyy >> (bits_of(type) == 8 ? uvec4(0, 8, 16, 24) : uvec4(0, 16, 0, 16)));
}

uvec2 widened(uint type, uint value) { return uvec2(value, is_signed(type) ? uint(int(value) >> 31) : 0u); }

// packHalf2x16 may round either way. This rounds to nearest, with ties to even.
uvec4 half_bits(uvec4 bits) {
  const uvec4 size = bits & 0x7fffffffu;
  const uvec4 normal = min((size - (112u << 23) + 0xfffu + (size >> 13 & 1u)) >> 13, 0x7c00u);
  const uvec4 small = uvec4(roundEven(uintBitsToFloat(min(size, 113u << 23)) * 16777216.0));
  const uvec4 finite = mix(normal, small, lessThan(size, uvec4(113u << 23)));
  return mix(finite, uvec4(0x7e00u), is_nan(uintBitsToFloat(bits))) | (bits >> 16 & 0x8000u);
}

uvec4 stored_bits(uint type, uvec4 values) {
  if (type == kF16) return half_bits(values);
  if (type != kBf16) return values & mask_of(type);
  return mix((values + 0x7fffu + (values >> 16 & 1u)) >> 16, values >> 16 | 0x40u, is_nan(uintBitsToFloat(values)));
}

// Rounds a float, or wraps an integer, to its type.
uvec4 narrowed(uint type, uvec4 values) { return extended(type, stored_bits(type, values)); }

vec4 as_floats(uint type, uvec4 values) {
  if (is_float(type)) return uintBitsToFloat(values);
  return is_signed(type) ? vec4(ivec4(values)) : vec4(values);
}

// Truncates and saturates, to an integer of up to 32 bits. NaN gives 0.
uvec4 saturated(uint type, vec4 x) {
  const uint most = is_signed(type) ? mask_of(type) >> 1 : mask_of(type);
  const float beyond = float(most / 2u + 1u) * 2.0;
  const vec4 inside = mix(max(x, is_signed(type) ? -beyond : 0.0), vec4(0), is_nan(x));
  const bvec4 is_beyond = greaterThanEqual(inside, vec4(beyond));
  const vec4 safe = mix(inside, vec4(0), is_beyond);
  return mix(is_signed(type) ? uvec4(ivec4(safe)) : uvec4(safe), uvec4(most), is_beyond);
}
