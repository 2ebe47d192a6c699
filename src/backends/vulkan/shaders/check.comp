// Looks for a fault in the data: an index outside its axis, or else a divisor of zero. The result is a flag
// and one of the faulty values.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS int axis_size;
#include "kernel.glsl"

INPUT(values, 1)

layout(constant_id = 9) const bool kChecksIndices = false;

void main() {
  if (invocation_number() >= invocations) return;
  const Quad quad = quad_numbered(invocation_number(), outer_size);
  for (int i = 0; i <= quad.last; ++i) {
    const ivec2 value = ivec2(values_wide(values_at(quad) + i * values_step()));
    const bool is_inside = value.y == value.x >> 31 && value.x >= -axis_size && value.x < axis_size;
    if (kChecksIndices ? is_inside : value != ivec2(0)) continue;
    if (atomicExchange(result_words[result_start()], 1u) != 0) return;
    result_words[result_start() + 2] = uint(value.x);
    result_words[result_start() + 3] = uint(value.y);
  }
}
