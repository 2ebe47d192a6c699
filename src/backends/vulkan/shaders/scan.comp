// One invocation walks one short row: running sums of any type, and reductions of integers.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS uvec2 identity; uvec2 divisor;
#include "kernel.glsl"
#include "wide.glsl"

// The carry is the sum of all that comes before the row.
INPUT(x, 1) INPUT(carry, 2)

// kDiv is a sum that is then divided.
layout(constant_id = 9) const uint kOperation = kAdd;
layout(constant_id = 10) const bool kScans = false;
layout(constant_id = 11) const bool kExclusive = false;

uvec2 combined(uvec2 a, uvec2 b) {
  if (is_float(x_type)) return uvec2(floatBitsToUint(uintBitsToFloat(a.x) + uintBitsToFloat(b.x)), 0);
  if (kOperation == kMin) return is_less(is_signed(x_type), b, a) ? b : a;
  if (kOperation == kMax) return is_less(is_signed(x_type), a, b) ? b : a;
  return kOperation == kMul ? times(a, b) : plus(a, b);
}

void main() {
  if (invocation_number() >= invocations) return;
  const ivec4 position = position_in(outer_size, invocation_number());
  const int from = x_row(position), to = result_row(position);
  // Added last, so that a large carry does not round each small term away.
  const uvec2 before = has_carry ? carry_wide(carry_row(position)) : uvec2(0);
  uvec2 total = identity;
  for (int column = 0; column < columns; ++column) {
    const uvec2 next = combined(total, x_wide(from + column * x_step()));
    if (kScans) store_wide(to + column * result_step(), combined(before, kExclusive ? total : next));
    total = next;
  }
  if (!kScans) store_wide(to, kOperation == kDiv ? divided(is_signed(x_type), total, divisor).xy : total);
}
