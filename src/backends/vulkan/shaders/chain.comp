// A chain of elementwise operations in one pass over memory. Its instructions are specialisation constants,
// so the driver compiles just those. With WIDE it takes one element at a time, in a register's first two
// lanes, and also knows 64-bit integers, integer division and remainders.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS uvec4 numbers[4];
#include "kernel.glsl"
#include "operations.glsl"

INPUT(a, 1) INPUT(b, 2) INPUT(c, 3) INPUT(d, 4) INPUT(e, 5) INPUT(f, 6) INPUT(g, 7)

layout(constant_id = 9) const int kLength = 1;
#define INSTRUCTION(name, id) layout(constant_id = id) const uint name = 0;
INSTRUCTION(k0, 10) INSTRUCTION(k1, 11) INSTRUCTION(k2, 12) INSTRUCTION(k3, 13)
INSTRUCTION(k4, 14) INSTRUCTION(k5, 15) INSTRUCTION(k6, 16) INSTRUCTION(k7, 17)
INSTRUCTION(k8, 18) INSTRUCTION(k9, 19) INSTRUCTION(k10, 20) INSTRUCTION(k11, 21)
INSTRUCTION(k12, 22) INSTRUCTION(k13, 23) INSTRUCTION(k14, 24) INSTRUCTION(k15, 25)

uint instruction(int i) {
  const uvec4 four = i < 8 ? (i < 4 ? uvec4(k0, k1, k2, k3) : uvec4(k4, k5, k6, k7))
                           : (i < 12 ? uvec4(k8, k9, k10, k11) : uvec4(k12, k13, k14, k15));
  return four[i & 3];
}

#ifdef WIDE
#include "wide.glsl"

uvec2 wide_operation(uint op, bool has_sign, uvec2 a, uvec2 b) {
  if (op == kAdd) return plus(a, b);
  if (op == kSub) return minus(a, b);
  if (op == kMul) return times(a, b);
  if (op == kMin) return is_less(has_sign, b, a) ? b : a;
  if (op == kMax) return is_less(has_sign, a, b) ? b : a;
  if (op == kNeg || op == kAbs) return negated_if(op == kNeg || is_below_zero(has_sign, a), a);
  if (op == kSign) return negated_if(is_below_zero(has_sign, a), uvec2(a != uvec2(0), 0));
  if (op == kEqual) return uvec2(a == b, 0);
  if (op == kLess) return uvec2(is_less(has_sign, a, b), 0);
  if (op == kLessEqual) return uvec2(!is_less(has_sign, b, a), 0);
  if (op == kPow) return raised(a, b);
  if (op != kDiv && op != kFloorMod && op != kTruncMod) return uvec2(integer_operation(op, kBool, a.xxxx, b.xxxx).x, 0);
  const uvec4 division = divided(has_sign, a, b);
  const uvec2 rest = division.zw;
  const bool turns = op == kFloorMod && rest != uvec2(0) && is_below_zero(has_sign, rest ^ b);
  return op == kDiv ? division.xy : turns ? plus(rest, b) : rest;
}

uint float_modulo(uint op, uint a, uint b) {
  const float rest = float_remainder(uintBitsToFloat(a), uintBitsToFloat(b));
  const uint bits = floatBitsToUint(rest);
  if (op == kTruncMod) return bits;
  if (bits << 1 == 0) return b & 0x80000000u;
  return int(bits ^ b) < 0 ? floatBitsToUint(rest + uintBitsToFloat(b)) : bits;
}

uvec4 step_of(uint op, uint type, uint to, uvec4 a, uvec4 b, uvec4 c) {
  uvec2 y;
  if (op == kSelect) {
    y = a.x != 0 ? b.xy : c.xy;
  } else if (op == kCast && is_float(type) && is_wide(to)) {
    y = float_to_wide(is_signed(to), uintBitsToFloat(a.x));
  } else if (op == kCast && !is_float(type)) {
    y = is_float(to) ? uvec2(floatBitsToUint(wide_to_float(is_signed(type), a.xy))) : to == kBool ? uvec2(a.xy != uvec2(0)) : a.xy;
  } else if (!is_float(type) && op != kDequantize) {
    y = wide_operation(op, is_signed(type), a.xy, b.xy);
  } else if (op == kFloorMod || op == kTruncMod) {
    y = uvec2(float_modulo(op, a.x, b.x));
  } else {
    y = operation(op, type, to, a.xxxx, b.xxxx, c.xxxx).xx;
  }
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
#define LOAD(name) name##_four(name##_at(quad), quad.last)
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
