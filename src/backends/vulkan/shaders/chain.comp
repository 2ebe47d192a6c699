// A chain of elementwise operations in one pass over memory. Its instructions are specialisation constants,
// so the driver compiles just those. With WIDE it takes one element at a time, in a register's first two
// lanes, and also knows 64-bit integers, integer division and remainders.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS uvec4 numbers[4];
#include "kernel.glsl"

// A bit for each operation among the instructions.
layout(constant_id = 9) const uint kUsedLow = 0;
layout(constant_id = 10) const uint kUsedHigh = 0;
#define USES(code) IS_AMONG(code & 31u, code < 32u ? kUsedLow : kUsedHigh)
#include "operations.glsl"

INPUT(a, 1) INPUT(b, 2) INPUT(c, 3) INPUT(d, 4) INPUT(e, 5) INPUT(f, 6) INPUT(g, 7)

layout(constant_id = 11) const int kLength = 1;
#define INSTRUCTION(name, id) layout(constant_id = id) const uint name = 0;
INSTRUCTION(k0, 12) INSTRUCTION(k1, 13) INSTRUCTION(k2, 14) INSTRUCTION(k3, 15)
INSTRUCTION(k4, 16) INSTRUCTION(k5, 17) INSTRUCTION(k6, 18) INSTRUCTION(k7, 19)
INSTRUCTION(k8, 20) INSTRUCTION(k9, 21) INSTRUCTION(k10, 22) INSTRUCTION(k11, 23)
INSTRUCTION(k12, 24) INSTRUCTION(k13, 25) INSTRUCTION(k14, 26) INSTRUCTION(k15, 27)

uint instruction(int i) {
  const uvec4 four = i < 8 ? (i < 4 ? uvec4(k0, k1, k2, k3) : uvec4(k4, k5, k6, k7))
                           : (i < 12 ? uvec4(k8, k9, k10, k11) : uvec4(k12, k13, k14, k15));
  return four[i & 3];
}

#ifdef WIDE
#include "wide.glsl"

uvec2 wide_operation(uint op, bool has_sign, uvec2 a, uvec2 b) {
  WHEN(kAdd) return plus(a, b);
  WHEN(kSub) return minus(a, b);
  WHEN(kMul) return times(a, b);
  WHEN(kMin) return is_less(has_sign, b, a) ? b : a;
  WHEN(kMax) return is_less(has_sign, a, b) ? b : a;
  if (op == kNeg || op == kAbs) return negated_if(op == kNeg || is_below_zero(has_sign, a), a);
  WHEN(kSign) return negated_if(is_below_zero(has_sign, a), uvec2(a != uvec2(0), 0));
  WHEN(kEqual) return uvec2(a == b, 0);
  WHEN(kLess) return uvec2(is_less(has_sign, a, b), 0);
  WHEN(kLessEqual) return uvec2(!is_less(has_sign, b, a), 0);
  WHEN(kPow) return raised(a, b);
  WHEN(kDiv) return divided(has_sign, a, b).xy;
  WHEN(kTruncMod) return divided(has_sign, a, b).zw;
  WHEN(kFloorMod) {
    const uvec2 rest = divided(has_sign, a, b).zw;
    return rest != uvec2(0) && is_below_zero(has_sign, rest ^ b) ? plus(rest, b) : rest;
  }
  return uvec2(integer_operation(op, kBool, a.xxxx, b.xxxx).x, 0);
}

uint float_modulo(uint op, uint a, uint b) {
  const float rest = float_remainder(uintBitsToFloat(a), uintBitsToFloat(b));
  const uint bits = floatBitsToUint(rest);
  WHEN(kTruncMod) return bits;
  if (bits << 1 == 0) return b & 0x80000000u;
  return int(bits ^ b) < 0 ? floatBitsToUint(rest + uintBitsToFloat(b)) : bits;
}

uvec2 unrounded(uint op, uint type, uint to, uvec2 a, uvec2 b, uvec2 c) {
  WHEN(kSelect) return a.x != 0 ? b : c;
  WHEN(kCast) {
    if (is_float(type) && is_wide(to)) return float_to_wide(is_signed(to), uintBitsToFloat(a.x));
    if (!is_float(type) && is_float(to)) return uvec2(floatBitsToUint(wide_to_float(is_signed(type), a)));
    if (!is_float(type)) return to == kBool ? uvec2(a != uvec2(0)) : a;
  }
  if (!is_float(type) && op != kDequantize) return wide_operation(op, is_signed(type), a, b);
  WHEN(kFloorMod) return uvec2(float_modulo(op, a.x, b.x));
  WHEN(kTruncMod) return uvec2(float_modulo(op, a.x, b.x));
  return operation(op, type, to, a.xxxx, b.xxxx, c.xxxx).xx;
}

uvec4 step_of(uint op, uint type, uint to, uvec4 a, uvec4 b, uvec4 c) {
  const uvec2 y = unrounded(op, type, to, a.xy, b.xy, c.xy);
  return (is_wide(to) ? y : widened(to, narrowed(to, y.xxxx).x)).xyxy;
}

Quad own_quad(int number) {
  const int row = int(uint(number) / uint(columns));
  return Quad(position_in(outer_size, row), number - row * columns, 0);
}
#define LOAD(name) (has_##name ? name##_wide(name##_at(quad)).xyxy : uvec4(0))
#define NUMBER(pair) pair.xyxy
#define STORE(value) store_wide(result_at(quad), value.xy)

#else

uvec4 step_of(uint op, uint type, uint to, uvec4 a, uvec4 b, uvec4 c) { return narrowed(to, operation(op, type, to, a, b, c)); }

Quad own_quad(int number) { return quad_numbered(number, outer_size); }
#define LOAD(name) (has_##name ? name##_four(name##_at(quad), quad.last) : uvec4(0))
#define NUMBER(pair) pair.xxxx
#define STORE(value) store_four(result_at(quad), quad.last, value)

#endif

void main() {
  if (invocation_number() >= invocations) return;
  const Quad quad = own_quad(invocation_number());
  uvec4 registers[kChainTensors + kChainNumbers + kChainLength];
  registers[0] = LOAD(a);
  registers[1] = LOAD(b);
  registers[2] = LOAD(c);
  registers[3] = LOAD(d);
  registers[4] = LOAD(e);
  registers[5] = LOAD(f);
  registers[6] = LOAD(g);
  [[unroll]] for (int i = 0; i < 4; ++i) {
    registers[kChainTensors + 2 * i] = NUMBER(numbers[i].xy);
    registers[kChainTensors + 2 * i + 1] = NUMBER(numbers[i].zw);
  }
  uvec4 y;
  [[unroll]] for (int i = 0; i < kLength; ++i) {
    const uint code = instruction(i);
    y = step_of(code & 63u, code >> 21 & 15u, code >> 25 & 15u, registers[code >> 6 & 31u], registers[code >> 11 & 31u],
                registers[code >> 16 & 31u]);
    registers[kChainTensors + kChainNumbers + i] = y;
  }
  STORE(y);
}
