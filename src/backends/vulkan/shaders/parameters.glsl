// Parameters that several kernels share, since they must be named before kernel.glsl is included.

#define EPILOGUE_PARAMETERS float low; float high; float result_scale; uint result_zero;

// Each has a first lane that is not used, and then three spatial axes. `before` is the padding.
#define WINDOW_PARAMETERS ivec4 input_size; ivec4 window; ivec4 window_strides; ivec4 dilations; ivec4 before;

// Counts through `size`, with the last lane fastest.
ivec4 next_position(ivec4 position, ivec4 size) {
  const bool row_ends = position.w + 1 == size.w;
  const bool plane_ends = row_ends && position.z + 1 == size.z;
  const bool block_ends = plane_ends && position.y + 1 == size.y;
  return mix(position + ivec4(block_ends, plane_ends, row_ends, 1), ivec4(0), bvec4(false, block_ends, plane_ends, row_ends));
}

bool is_within(ivec4 place, ivec4 size) { return all(lessThan(uvec3(place.yzw), uvec3(size.yzw))); }
