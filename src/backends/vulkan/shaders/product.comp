// Matrix products, and convolutions as products whose rows read their windows in place. The outer axes are the
// batch, and rows have four axes of their own. An invocation keeps a tile of sums in registers. A workgroup's
// tiles form a block, so that the cache serves what they share; shared memory is no quicker on many phones.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "parameters.glsl"
#define OWN_PARAMETERS                                                                                       \
  EPILOGUE_PARAMETERS WINDOW_PARAMETERS ivec4 row_size; ivec4 a_strides; ivec4 residual_strides;             \
  ivec4 result_strides; int rows; int depth; int b_depth_step; int b_tap_step; int block_width_log2;         \
  int blocks_across; int blocks_down;
#include "kernel.glsl"
#include "epilogue.glsl"

layout(constant_id = 11) const int kRows = 1;
layout(constant_id = 12) const int kQuads = 1;
layout(constant_id = 13) const bool kHasWindow = false;
layout(constant_id = 14) const bool kHasPadding = false;
// Some of the depth is read an element at a time.
layout(constant_id = 15) const bool kHasTail = true;

SUMS sums[kRows][kQuads];
int b_offsets[kQuads];
SUMS b_zeros[kQuads];
TERM a_zero;

void add_products(TERM left[kRows], int b_offset) {
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    SUMS right = TERMS_OF(b_aligned(b_offsets[q] + b_offset));
    if (has_b_zero) right -= b_zeros[q];
    [[unroll]] for (int r = 0; r < kRows; ++r) sums[r][q] += left[r] * right;
  }
}

SUMS centred(uvec4 bits, bool is_inside) {
  const SUMS terms = has_a_zero ? TERMS_OF(bits) - a_zero : TERMS_OF(bits);
  return kHasPadding && !is_inside ? SUMS(0) : terms;
}

void add_depth(int a_offsets[kRows], bool is_inside[kRows], int b_offset) {
  const int whole = a_spacing == kAligned ? depth & ~3 : 0;
  const int a_depth_step = a_step(), b_step = b_depth_step, end = depth;
  TERM left[kRows];
  for (int k = 0; a_spacing == kAligned && k < whole; k += 4) {
    SUMS four[kRows];
    [[unroll]] for (int r = 0; r < kRows; ++r) four[r] = centred(a_aligned(a_offsets[r] + k), is_inside[r]);
    [[unroll]] for (int i = 0; i < 4; ++i) {
      [[unroll]] for (int r = 0; r < kRows; ++r) left[r] = four[r][i];
      add_products(left, b_offset + (k + i) * b_step);
    }
  }
  for (int k = whole; kHasTail && k < end; ++k) {
    [[unroll]] for (int r = 0; r < kRows; ++r) left[r] = centred(uvec4(a_one(a_offsets[r] + k * a_depth_step)), is_inside[r]).x;
    add_products(left, b_offset + k * b_step);
  }
}

void main() {
  const ivec4 block = position_in(ivec4(1, 0x7fffffff, blocks_down, blocks_across), group_number());
  const int member = int(gl_LocalInvocationID.x), width = 1 << block_width_log2;
  const int first_column = ((block.w << block_width_log2) + (member & (width - 1))) * 4 * kQuads;
  const int first_row = ((block.z * int(gl_WorkGroupSize.x) + member) >> block_width_log2) * kRows;
  if (invocation_number() >= invocations || first_column >= columns || first_row >= rows) return;
  const ivec4 batch = position_in(outer_size, block.y);

  // Rows and quads beyond the edge repeat the last, and are not stored.
  ivec4 places[kRows];
  places[0] = position_in(row_size, first_row);
  [[unroll]] for (int r = 1; r < kRows; ++r) places[r] = first_row + r < rows ? next_position(places[r - 1], row_size) : places[r - 1];
  a_zero = has_a_zero ? TERMS_OF(uvec4(a_zero_one(a_zero_start()))).x : TERM(0);
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    const Quad quad = quad_at(batch, min(first_column + 4 * q, (columns - 1) & ~3));
    b_offsets[q] = b_row(batch) + quad.column;
    b_zeros[q] = TERMS_OF(b_zero_four(b_zero_at(quad), quad.last));
    [[unroll]] for (int r = 0; r < kRows; ++r) sums[r][q] = SUMS(0);
  }

  const int a_first = a_row(batch);
  const int taps = kHasWindow ? window.y * window.z * window.w : 1;
  ivec4 tap = ivec4(0);
  for (int number = 0; number < taps; ++number) {
    int a_offsets[kRows];
    bool is_inside[kRows];
    [[unroll]] for (int r = 0; r < kRows; ++r) {
      const ivec4 place = kHasWindow ? places[r] * window_strides + tap * dilations - before : places[r];
      is_inside[r] = !kHasPadding || is_within(place, input_size);
      a_offsets[r] = a_first + (is_inside[r] ? offset_by(place, a_strides) : 0);
    }
    add_depth(a_offsets, is_inside, number * b_tap_step);
    tap = next_position(tap, window);
  }

  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    const Quad quad = quad_at(batch, first_column + 4 * q);
    if (quad.last >= 0) {
      const Columns own = columns_of(quad);
      const int residual_first = residual_at(quad), result_first = result_at(quad);
      [[unroll]] for (int r = 0; r < kRows; ++r) {
        if (first_row + r < rows) {
          finish(sums[r][q], own, residual_first + offset_by(places[r], residual_strides),
                 result_first + offset_by(places[r], result_strides), quad.last);
        }
      }
    }
  }
}
