// The transforms of Winograd's convolution along one axis, a vector of channels at a time.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"
#include "backends/cpu/kernels/line_transform.h"

namespace sprat::cpu {
namespace {

[[gnu::always_inline]] inline Vec combine(const float (&factors)[kLinePoints], const Vec (&x)[kLinePoints],
                                          Vec sum) {
#pragma GCC unroll 7
  for (int j = 0; j < kLinePoints; ++j) {
    if (factors[j] != 0)
      sum = factors[j] == 1 ? sum + x[j] : factors[j] == -1 ? sum - x[j] : fma(x[j], splat(factors[j]), sum);
  }
  return sum;
}

[[gnu::flatten]] inline void line_input(const float* const* pixels, int64_t channels, float* points,
                                        int64_t point_stride) {
  each_vector(channels, [&](int64_t c, auto n) {
    Vec x[kLinePoints];
#pragma GCC unroll 7
    for (int j = 0; j < kLinePoints; ++j) x[j] = pixels[j] != nullptr ? load(pixels[j] + c, n) : Vec{};
#pragma GCC unroll 7
    for (int k = 0; k < kLinePoints; ++k)
      store(points + k * point_stride + c, combine(kLine.input[k], x, splat(-0.0F)));
  });
}

[[gnu::flatten]] inline bool line_output(const LineOutput& tile) {
  const Rows result = {tile.output, tile.output_stride, tile.rows, tile.columns};
  const Epilogue& epilogue = tile.epilogue;
  Vec faults = {};
  each_vector(result.length, [&](int64_t c, auto n) {
    Vec m[kLinePoints];
#pragma GCC unroll 7
    for (int k = 0; k < kLinePoints; ++k) m[k] = load(tile.points + k * tile.point_stride + c, n);
    const Vec start = tile.bias != nullptr ? load(tile.bias + c, n) : Vec{};
#pragma GCC unroll 4
    for (int i = 0; i < kLineSide; ++i) {
      if (i >= result.count) break;
      const Vec y = combine(kLine.output[i], m, start);
      faults += y * 0;
      store(result.data + i * result.stride + c, y, n);
    }
  });
  if (sum_of_lanes(faults)[0] != 0) return false;
  if (has_work(epilogue)) finish(result, epilogue);
  return true;
}

}  // namespace
}  // namespace sprat::cpu
