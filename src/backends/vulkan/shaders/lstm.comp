// One step of long short-term memory. The last two outer axes are the layer and the batch, and an invocation
// computes one unit. The recurrence is packed so that one load gives a unit's four gates.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS int units; int cell_offset; int gate_step; int peephole_step;
#include "kernel.glsl"
#include "functions.glsl"

INPUT(gates, 1) INPUT(recurrence, 2) INPUT(hidden, 3) INPUT(cell, 4) INPUT(peepholes, 5)

void main() {
  if (invocation_number() >= invocations) return;
  const int row = invocation_number() / columns;
  const Quad unit = Quad(position_in(outer_size, row), invocation_number() - row * columns, 0);

  // The input, output, forget and cell gates.
  vec4 sums;
  [[unroll]] for (int gate = 0; gate < 4; ++gate) sums[gate] = uintBitsToFloat(gates_one(gates_at(unit) + gate * gate_step));
  const int before = hidden_row(unit.position), weights = recurrence_row(unit.position) + 4 * unit.column;
  const int count = units, step = hidden_step();
  for (int k = 0; k < count; ++k) {
    sums += uintBitsToFloat(hidden_one(before + k * step)) * uintBitsToFloat(recurrence_aligned(weights + 4 * count * k));
  }
  vec3 peephole = vec3(0);
  [[unroll]] for (int gate = 0; has_peepholes && gate < 3; ++gate) {
    peephole[gate] = uintBitsToFloat(peepholes_one(peepholes_at(unit) + gate * peephole_step));
  }

  const float old_cell = uintBitsToFloat(cell_one(cell_at(unit)));
  if (has_peepholes) sums.xz += peephole.xz * old_cell;
  const vec4 opened = sigmoid(sums);
  const vec4 new_cell = opened.z * old_cell + opened.x * hyperbolic_tangent(sums.wwww);
  const vec4 new_hidden = (has_peepholes ? sigmoid(sums.y + peephole.y * new_cell) : opened.yyyy) * hyperbolic_tangent(new_cell);
  store_one(result_at(unit), floatBitsToUint(new_hidden.x));
  store_one(result_at(unit) + cell_offset, floatBitsToUint(new_cell.x));
}
