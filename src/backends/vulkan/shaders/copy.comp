// Between any two layouts, and between floats of different widths.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS
#include "kernel.glsl"

INPUT(source, 1)

void main() {
  if (invocation_number() >= invocations) return;
  const Quad quad = quad_numbered(invocation_number(), outer_size);
  store_four(result_at(quad), quad.last, source_four(source_at(quad), quad.last));
}
