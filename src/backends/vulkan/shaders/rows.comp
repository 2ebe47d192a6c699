// Softmax, normalisation and reduction of floats along the columns.
#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

// A softmax's or a reduction's factor, or the epsilon of a norm.
#define OWN_PARAMETERS float number;
#include "kernel.glsl"
#include "functions.glsl"
#include "team.glsl"

// A softmax adds the addend to its scaled input; a norm adds it to its result.
INPUT(x, 1) INPUT(addend, 2) INPUT(scale, 3)

// kExp is a softmax, kLog its logarithm, and kSqrt a norm. The others reduce.
layout(constant_id = 10) const uint kOperation = kAdd;
// A softmax gives 0 for NaN; a norm leaves the mean in.
layout(constant_id = 11) const bool kVariant = false;

vec4 score(Quad quad) {
  precise vec4 y = x_floats(x_at(quad), quad.last) * number;
  if (has_addend) y += addend_floats(addend_at(quad), quad.last);
  return mix(negated(infinity()), y, exists(quad.last));
}

void softmax(ivec4 position) {
  // NaN reaches every result through the sum.
  vec4 lanes = negated(infinity());
  FOR_OWN_QUADS(column) lanes = max(lanes, score(quad_at(position, column)));
  const float most = team_total(kMax, lanes);
  lanes = vec4(0);
  FOR_OWN_QUADS(column) lanes += exponential(score(quad_at(position, column)) - most);
  const vec4 sum = vec4(team_total(kAdd, lanes));
  const vec4 ending = kOperation == kLog ? logarithm(sum) : 1.0 / sum;
  FOR_OWN_QUADS(column) {
    const Quad quad = quad_at(position, column);
    precise vec4 y = score(quad) - most;
    y = kOperation == kLog ? y - ending : exponential(y) * ending;
    store_floats(result_at(quad), quad.last, kVariant ? mix(y, vec4(0), is_nan(y)) : y);
  }
}

vec4 deviation(Quad quad, float mean) { return mix(vec4(0), x_floats(x_at(quad), quad.last) - mean, exists(quad.last)); }

void normalize_row(ivec4 position) {
  float mean = 0;
  vec4 lanes = vec4(0);
  if (!kVariant) {
    FOR_OWN_QUADS(column) lanes += deviation(quad_at(position, column), 0);
    mean = quotient(vec4(team_total(kAdd, lanes)), vec4(columns)).x;
    lanes = vec4(0);
  }
  FOR_OWN_QUADS(column) {
    const vec4 d = deviation(quad_at(position, column), mean);
    lanes += d * d;
  }
  const float factor = 1.0 / sqrt(team_total(kAdd, lanes) / float(columns) + number);
  FOR_OWN_QUADS(column) {
    const Quad quad = quad_at(position, column);
    vec4 y = deviation(quad, mean) * factor;
    if (has_scale) y *= scale_floats(scale_at(quad), quad.last);
    if (has_addend) y += addend_floats(addend_at(quad), quad.last);
    store_floats(result_at(quad), quad.last, y);
  }
}

void reduce(ivec4 position) {
  const bool picks = kOperation == kMin || kOperation == kMax;
  const vec4 identity = picks ? (kOperation == kMin ? infinity() : negated(infinity())) : vec4(kOperation == kMul);
  vec4 lanes = identity;
  bvec4 saw_nan = bvec4(false);
  FOR_OWN_QUADS(column) {
    const Quad quad = quad_at(position, column);
    const vec4 next = mix(identity, x_floats(x_at(quad), quad.last), exists(quad.last));
    saw_nan = either(saw_nan, is_nan(next));
    [[unroll]] for (int i = 0; i < 4; ++i) lanes[i] = combined(kOperation, lanes[i], next[i]);
  }
  float total = team_total(kOperation, lanes);
  if (picks && team_total(kAdd, vec4(saw_nan)) > 0) total = not_a_number().x;
  if (team_member() == 0) store_one(result_row(position), floatBitsToUint(picks ? total : total * number));
}

void main() {
  if (!team_has_row()) return;
  const ivec4 position = position_in(outer_size, team_row());
  if (kOperation == kExp || kOperation == kLog) softmax(position);
  else if (kOperation == kSqrt) normalize_row(position);
  else reduce(position);
}
