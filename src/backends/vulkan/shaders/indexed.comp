// Gathers and scatters. A tuple of indices adds to the offset in the table, which is the source or the
// result. A table beyond the storage range comes in slabs of its first indexed axis, and each dispatch moves
// only the elements of its own slab. Indices that are out of range move nothing; check.comp reports them.
#version 450
#extension GL_GOOGLE_include_directive : require

#define OWN_PARAMETERS ivec4 axis_sizes; ivec4 axis_strides; int tuple_step; int slab_start; int slab_size;
#include "kernel.glsl"

INPUT(source, 1) INPUT(indices, 2)

layout(constant_id = 9) const bool kScatters = false;
layout(constant_id = 10) const int kTupleLength = 1;

bool find_offset(int at, out int offset) {
  offset = 0;
  bool is_inside = true;
  [[unroll]] for (int axis = 0; axis < kTupleLength; ++axis) {
    int index = int(indices_wide(at + axis * tuple_step).x);
    index += (index < 0 ? axis_sizes[axis] : 0) - (axis == 0 ? slab_start : 0);
    is_inside = is_inside && uint(index) < uint(axis == 0 ? slab_size : axis_sizes[axis]);
    offset += index * axis_strides[axis];
  }
  return is_inside;
}

void main() {
  if (invocation_number() >= invocations) return;
  const Quad quad = quad_numbered(invocation_number(), outer_size);
  const int from = source_at(quad), to = result_at(quad);
  int offset;
  if (indices_spacing == kRepeated) {
    if (!find_offset(indices_at(quad), offset)) return;
    store_four(to + (kScatters ? offset : 0), quad.last, source_four(from + (kScatters ? 0 : offset), quad.last));
    return;
  }
  for (int i = 0; i <= quad.last; ++i) {
    if (!find_offset(indices_at(quad) + i * indices_step(), offset)) continue;
    store_one(to + i * result_step() + (kScatters ? offset : 0), source_one(from + i * source_step() + (kScatters ? 0 : offset)));
  }
}
