// Adds up the partial sums of a product that was cut along its depth, and applies its epilogue.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "parameters.glsl"
#define OWN_PARAMETERS EPILOGUE_PARAMETERS int parts; int part_step;
#include "kernel.glsl"
#include "epilogue.glsl"

void main() {
  if (invocation_number() >= invocations) return;
  const Quad quad = quad_numbered(invocation_number(), outer_size);
  SUMS sums = SUMS(0);
  for (int part = 0; part < parts; ++part) sums += TERMS_OF(a_four(a_at(quad) + part * part_step, quad.last));
  finish(sums, columns_of(quad), residual_at(quad), result_at(quad), quad.last);
}
