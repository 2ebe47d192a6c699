// The outer axes are the picture and three spatial ones. Integers of up to 16 bits are exact as floats.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "parameters.glsl"
#define OWN_PARAMETERS WINDOW_PARAMETERS ivec4 padded_end;
#include "kernel.glsl"
#include "functions.glsl"

INPUT(x, 1)

layout(constant_id = 9) const bool kAverages = false;
layout(constant_id = 10) const bool kCountsPadding = false;

void main() {
  if (invocation_number() >= invocations) return;
  const Quad quad = quad_numbered(invocation_number(), outer_size);
  const ivec4 origin = quad.position * window_strides - before;
  const int first = x_start() + quad.column * x_step();
  vec4 y = kAverages ? vec4(0) : negated(infinity());
  int count = 0;
  ivec4 tap = ivec4(0);
  for (int left = window.y * window.z * window.w; left > 0; --left) {
    const ivec4 place = origin + tap * dilations;
    const bool is_inside = is_within(place, input_size);
    count += int(kCountsPadding ? all(lessThan(place.yzw, padded_end.yzw)) : is_inside);
    if (is_inside) {
      const vec4 next = x_floats(first + offset_by(place, strides[1]), quad.last);
      y = kAverages ? y + next : greater(y, next);
    }
    tap = next_position(tap, window);
  }
  if (kAverages) y = count == 0 ? not_a_number() : y / float(count);
  store_four(result_at(quad), quad.last, is_float(result_type) ? floatBitsToUint(y) : saturated(result_type, y));
}
