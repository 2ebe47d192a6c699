// The transforms of Winograd's convolution F(Side x Side, 3 x 3), a vector of channels at a time. Each is a
// map along one axis, applied down the columns and then along the rows.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"

namespace sprat::cpu {
namespace {

template <int Side>
struct Winograd;

// Evaluates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  static void input(const Vec (&d)[4], Vec (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static void filter(const Vec (&g)[3], Vec (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * 0.5F;
    u[2] = (g[0] + g[2] - g[1]) * 0.5F;
    u[3] = g[2];
  }

  static void unfilter(const Vec (&u)[4], Vec (&g)[3]) {
    g[0] = u[0];
    g[1] = u[1] - u[2];
    g[2] = u[3];
  }

  static void output(const Vec (&m)[4], Vec (&y)[2]) {
    y[0] = m[0] + (m[1] + m[2]);
    y[1] = m[3] + (m[1] - m[2]);
  }
};

// Evaluates at 0, a, -a, b, -b and infinity. These points round less than the usual 1 and 2, and their
// powers are exact.
template <>
struct Winograd<4> {
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;
  static constexpr float a2 = a * a;
  static constexpr float b2 = b * b;
  // The product of each point's distances from the others.
  static constexpr float kNorm0 = a2 * b2;
  static constexpr float kNormA = 2 * a2 * (a2 - b2);
  static constexpr float kNormB = 2 * b2 * (b2 - a2);

  static void input(const Vec (&d)[6], Vec (&v)[6]) {
    v[0] = fma(d[0], splat(kNorm0), fma(d[2], splat(-a2 - b2), d[4]));
    v[5] = fma(d[1], splat(kNorm0), fma(d[3], splat(-a2 - b2), d[5]));
    const Vec even_a = fma(d[2], splat(-b2), d[4]);
    const Vec odd_a = fma(d[1], splat(-b2), d[3]) * a;
    const Vec even_b = fma(d[2], splat(-a2), d[4]);
    const Vec odd_b = fma(d[1], splat(-a2), d[3]) * b;
    v[1] = even_a + odd_a;
    v[2] = even_a - odd_a;
    v[3] = even_b + odd_b;
    v[4] = even_b - odd_b;
  }

  // Without fma, so that every instruction set packs the same bytes.
  static void filter(const Vec (&g)[3], Vec (&u)[6]) {
    const Vec even_a = g[2] * a2 + g[0];
    const Vec even_b = g[2] * b2 + g[0];
    u[0] = g[0] * (1 / kNorm0);
    u[1] = (even_a + g[1] * a) * (1 / kNormA);
    u[2] = (even_a - g[1] * a) * (1 / kNormA);
    u[3] = (even_b + g[1] * b) * (1 / kNormB);
    u[4] = (even_b - g[1] * b) * (1 / kNormB);
    u[5] = g[2];
  }

  static void unfilter(const Vec (&u)[6], Vec (&g)[3]) {
    g[0] = u[0] * kNorm0;
    g[1] = (u[1] - u[2]) * (kNormA / (2 * a));
    g[2] = u[5];
  }

  static void output(const Vec (&m)[6], Vec (&y)[4]) {
    const Vec even_a = m[1] + m[2];
    const Vec odd_a = m[1] - m[2];
    const Vec even_b = m[3] + m[4];
    const Vec odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = fma(odd_b, splat(b), odd_a * a);
    y[2] = fma(even_b, splat(b2), even_a * a2);
    y[3] = fma(odd_b, splat(b2 * b), fma(odd_a, splat(a2 * a), m[5]));
  }
};

/// Maps the square that `read(row, column)` gives to the one that `write(row, column, value)` takes.
template <int From, int To, class Read, class Write>
[[gnu::always_inline]] inline void along_both_axes(void (&map)(const Vec (&)[From], Vec (&)[To]), Read read,
                                                   Write write) {
  Vec halfway[To][From];
  Vec line[From];
  Vec mapped[To];
#pragma GCC unroll 6
  for (int column = 0; column < From; ++column) {
#pragma GCC unroll 6
    for (int row = 0; row < From; ++row) line[row] = read(row, column);
    map(line, mapped);
#pragma GCC unroll 6
    for (int row = 0; row < To; ++row) halfway[row][column] = mapped[row];
  }
#pragma GCC unroll 6
  for (int row = 0; row < To; ++row) {
    map(halfway[row], mapped);
#pragma GCC unroll 6
    for (int column = 0; column < To; ++column) write(row, column, mapped[column]);
  }
}

template <int Side>
[[gnu::flatten]] void winograd_filters(const float* taps, int64_t channels, float* points,
                                       int64_t point_stride) {
  for (int64_t i = 0; i < channels * kPanel; i += kLanes) {
    const float* window = taps + i / kPanel * 9 * kPanel + i % kPanel;
    along_both_axes(
        Winograd<Side>::filter, [&](int y, int x) { return load(window + (y * 3 + x) * kPanel); },
        [&](int y, int x, Vec value) { store(points + (y * (Side + 2) + x) * point_stride + i, value); });
  }
}

// Where each pixel of a tile's input starts; null in the padding.
template <int Side>
void locate_pixels(const WinogradTile& tile, const float* (&pixels)[Side + 2][Side + 2]) {
  for (int y = 0; y < Side + 2; ++y) {
    for (int x = 0; x < Side + 2; ++x) {
      const int64_t row = tile.top + y;
      const int64_t column = tile.left + x;
      const bool inside = row >= 0 && row < tile.height && column >= 0 && column < tile.width;
      pixels[y][x] = inside ? tile.picture + (row * tile.width + column) * tile.channels : nullptr;
    }
  }
}

template <int Side>
[[gnu::flatten]] void winograd_input(const WinogradTile& tile, float* points) {
  const float* pixels[Side + 2][Side + 2];
  locate_pixels<Side>(tile, pixels);
  const int64_t channels = tile.channels;
  const int64_t point_stride = pieces(channels, kPanel) * kPanel;
  each_vector(channels, [&](int64_t c, auto n) {
    float* point = points + c;
    along_both_axes(
        Winograd<Side>::input, [&](int y, int x) { return pixels[y][x] ? load(pixels[y][x] + c, n) : Vec{}; },
        [&](int, int, Vec value) {
          store(point, value);
          point += point_stride;
        });
  });
}

// The transforms would spread an infinity or a NaN over a whole tile, so a tile that meets one is computed
// again by the definition, from the filters that the transformed ones stand for.
template <int Side>
[[gnu::noinline, gnu::cold]] void convolve_plainly(const WinogradTile& tile, const float* filters,
                                                   Vec (&sums)[Side][Side]) {
  const float* pixels[Side + 2][Side + 2];
  locate_pixels<Side>(tile, pixels);
  for (int i = 0; i < Side * Side; ++i) sums[i / Side][i % Side] = Vec{};
  for (int64_t c = 0; c < tile.channels; ++c) {
    Vec window[3][3];
    along_both_axes(
        Winograd<Side>::unfilter,
        [&](int y, int x) { return load(filters + ((y * (Side + 2) + x) * tile.channels + c) * kPanel); },
        [&](int y, int x, Vec value) { window[y][x] = value; });
    for (int i = 0; i < Side * Side; ++i) {
      for (int tap = 0; tap < 9; ++tap) {
        const float* pixel = pixels[i / Side + tap / 3][i % Side + tap % 3];
        if (pixel != nullptr) sums[i / Side][i % Side] += window[tap / 3][tap % 3] * pixel[c];
      }
    }
  }
}

template <int Side>
[[gnu::flatten]] void winograd_output(const WinogradTile& tile, const WinogradOutput& arguments) {
  const WinogradOutput job = arguments;  // A copy, which no store can change.
  const Epilogue& epilogue = job.epilogue;
  const bool in_registers = fits_registers(epilogue);
  const float* residual = in_registers ? epilogue.residual : nullptr;
  const Bounds bounds = in_registers ? bounds_of(epilogue) : bounds_of({});
  each_vector(job.filters, [&](int64_t f, auto n) {
    Vec sums[Side][Side];
    Vec all = {};
    along_both_axes(
        Winograd<Side>::output,
        [&](int y, int x) { return load(job.points + (y * (Side + 2) + x) * job.point_stride + f, n); },
        [&](int y, int x, Vec value) {
          sums[y][x] = value;
          // Every point has a part in some corner.
          if (y % (Side - 1) == 0 && x % (Side - 1) == 0) all += value;
        });
    if (__builtin_isnan(sum_of_lanes(all * 0)[0])) {
      constexpr int kPoints = (Side + 2) * (Side + 2);
      convolve_plainly<Side>(tile, job.weights + f / kPanel * kPoints * tile.channels * kPanel + f % kPanel,
                             sums);
    }
    const Vec bias = job.bias ? load(job.bias + f) : Vec{};
    for (int64_t y = 0; y < job.rows; ++y) {
      for (int64_t x = 0; x < job.columns; ++x) {
        const int64_t pixel = y * job.output_width + x;
        Vec value = sums[y][x] + bias;
        if (residual != nullptr) value += load(residual + pixel * epilogue.residual_stride + f, n);
        store(job.output + pixel * job.pixel_stride + f, clamp(value, bounds.low, bounds.high), n);
      }
    }
  });
  for (int64_t y = 0; y < job.rows && !in_registers; ++y) {
    const int64_t pixel = y * job.output_width;
    finish({job.output + pixel * job.pixel_stride, job.pixel_stride, job.columns, job.filters}, epilogue,
           pixel);
  }
}

template <int Side>
constexpr WinogradKernels kWinogradKernels = {winograd_filters<Side>, winograd_input<Side>,
                                              winograd_output<Side>};

}  // namespace
}  // namespace sprat::cpu
