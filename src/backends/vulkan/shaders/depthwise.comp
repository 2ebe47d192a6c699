// A convolution with a filter for each channel. The outer axes are the picture and three spatial ones. An
// invocation computes a few neighbours along the last, which share their loads.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "parameters.glsl"
#define OWN_PARAMETERS EPILOGUE_PARAMETERS WINDOW_PARAMETERS int b_tap_step;
#include "kernel.glsl"
#include "epilogue.glsl"

layout(constant_id = 11) const int kPixels = 1;
// Of the window's last axis, so many taps are taken at once: all, without dilation, or one.
layout(constant_id = 12) const int kTaps = 1;
layout(constant_id = 13) const int kStride = 1;

void main() {
  if (invocation_number() >= invocations) return;
  Quad quad = quad_numbered(invocation_number(), ivec4(outer_size.xyz, (outer_size.w + kPixels - 1) / kPixels));
  quad.position.w *= kPixels;
  const SUMS a_zero = TERMS_OF(a_zero_four(a_zero_start(), 0));
  const SUMS b_zero = TERMS_OF(b_zero_four(b_zero_at(quad), quad.last));
  const ivec4 origin = quad.position * window_strides - before;
  const ivec4 runs = ivec4(window.xyz, window.w / kTaps), a_strides = strides[1], size = input_size;
  const int a_first = a_start() + quad.column * a_step(), b_first = b_start() + quad.column, b_step = b_tap_step;

  SUMS sums[kPixels];
  [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = SUMS(0);
  ivec4 tap = ivec4(0);
  for (int number = 0; number < runs.y * runs.z * runs.w; ++number) {
    SUMS weights[kTaps];
    [[unroll]] for (int t = 0; t < kTaps; ++t) {
      weights[t] = TERMS_OF(b_aligned(b_first + (number * kTaps + t) * b_step));
      if (has_b_zero) weights[t] -= b_zero;
    }
    const ivec4 first = origin + tap * dilations;
    [[unroll]] for (int i = 0; i < (kPixels - 1) * kStride + kTaps; ++i) {
      const ivec4 place = first + ivec4(0, 0, 0, i);
      const bool is_inside = is_within(place, size);
      SUMS pixel = TERMS_OF(a_four(a_first + (is_inside ? offset_by(place, a_strides) : 0), quad.last));
      if (has_a_zero) pixel -= a_zero;
      pixel = is_inside ? pixel : SUMS(0);
      [[unroll]] for (int p = 0; p < kPixels; ++p) {
        const int t = i - p * kStride;
        if (t >= 0 && t < kTaps) sums[p] += pixel * weights[clamp(t, 0, kTaps - 1)];
      }
    }
    tap = next_position(tap, runs);
  }

  const Columns own = columns_of(quad);
  [[unroll]] for (int p = 0; p < kPixels; ++p) {
    if (quad.position.w < outer_size.w) finish(sums[p], own, residual_at(quad), result_at(quad), quad.last);
    ++quad.position.w;
  }
}
