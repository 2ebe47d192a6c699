// Matrix products. `a` is read where it lies, one element at a time; `b` a vector at a time.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"

namespace sprat::cpu {
namespace {

// A few rows of a block, and their part in fetching the next block.
struct Strip {
  int64_t row;
  const float* prefetch_from;
  int64_t prefetch_step;
  bool epilogue_in_registers;
};

template <int Rows, int Vectors>
class Tile {
 public:
  [[gnu::always_inline]] Tile(const ProductBlock& block, int64_t row, int64_t column)
      : block_(block),
        row_(row),
        column_(column),
        last_lanes_(block.columns - column - (Vectors - 1) * kLanes) {
    if (block.accumulate) {
      each_sum(block.c, block.c_stride, [](Vec& sum, const float* c, int64_t n) { sum = load(c, n); });
    } else if (block.bias != nullptr) {
      each_sum(block.bias, 0, [](Vec& sum, const float* bias, int64_t) { sum = load(bias); });
    } else {
      each_sum(block.c, 0, [](Vec& sum, const float*, int64_t) { sum = Vec{}; });
    }
  }

  [[gnu::always_inline]] void accumulate(const float* const (&rows)[Rows], const Strip& strip) {
    const int64_t panel_stride = block_.panel_stride;
    const int64_t b_stride = block_.b_stride;
    const int64_t start = column_ / kPanel * panel_stride;
    const float* b = block_.b + start;
    const char* ahead = reinterpret_cast<const char*>(strip.prefetch_from + start);
    const int64_t prefetch_step = strip.prefetch_step;
    for (int64_t segment = 0; segment < block_.segments; ++segment) {
      int64_t k = block_.segment_offsets ? block_.segment_offsets[segment] : 0;
      // Not unrolled: the multipliers are busy as it is, and g++ then spills sums.
#pragma GCC unroll 1
      for (const int64_t end = k + block_.depth; k < end; ++k, b += b_stride, ahead += prefetch_step) {
        __builtin_prefetch(ahead, 0, 2);
        step(rows, k, b, panel_stride);
      }
    }
  }

  [[gnu::always_inline]] void apply(const Epilogue& epilogue) {
    if (epilogue.residual != nullptr) {
      each_sum(epilogue.residual, epilogue.residual_stride,
               [](Vec& sum, const float* residual, int64_t n) { sum += load(residual, n); });
    }
    if (epilogue.activation == Activation::clamp) {
      const Vec low = splat(epilogue.low);
      const Vec high = splat(epilogue.high);
      each_sum(block_.c, 0, [&](Vec& sum, const float*, int64_t) { sum = clamp(sum, low, high); });
    }
  }

  [[gnu::always_inline]] void write() {
    each_sum(block_.c, block_.c_stride, [](Vec& sum, float* c, int64_t n) { store(c, sum, n); });
  }

 private:
  [[gnu::always_inline]] void step(const float* const (&rows)[Rows], int64_t k, const float* b,
                                   int64_t panel_stride) {
    Vec weights[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      weights[v] = load(b + v * kLanes / kPanel * panel_stride + v * kLanes % kPanel);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vec a = splat(rows[r][k]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums_[r][v] = fma(a, weights[v], sums_[r][v]);
    }
  }

  // Calls `body(sum, its place in the matrix, how many of its lanes exist)`.
  template <class Float, class Body>
  [[gnu::always_inline]] void each_sum(Float* matrix, int64_t stride, Body body) {
    Float* corner = matrix + row_ * stride + column_;
    const auto sweep = [&](int64_t last_lanes) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v) {
          body(sums_[r][v], corner + r * stride + v * kLanes, v + 1 < Vectors ? kLanes : last_lanes);
        }
      }
    };
    __builtin_expect(last_lanes_ >= kLanes, 1) ? sweep(kLanes) : sweep(last_lanes_);
  }

  const ProductBlock& block_;
  int64_t row_;
  int64_t column_;
  int64_t last_lanes_;
  Vec sums_[Rows][Vectors];
};

template <int Rows, int Vectors>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(const ProductBlock& block, const Strip& strip,
                                                    int64_t begin, int64_t end) {
  const float* rows[Rows];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    rows[r] =
        block.a + (block.row_offsets ? block.row_offsets[strip.row + r] : (strip.row + r) * block.a_stride);
  }
  for (int64_t column = begin; column < end; column += Vectors * kLanes) {
    Tile<Rows, Vectors> tile(block, strip.row, column);
    tile.accumulate(rows, strip);
    if (strip.epilogue_in_registers) tile.apply(block.epilogue);
    tile.write();
  }
}

template <int Rows>
void multiply_strip(const ProductBlock& block, const Strip& strip) {
  // Eight sums under way hide the latency of a multiply-add, so a tile of few rows is made wider.
  constexpr int kWide = Rows <= 2 && 8 / Rows > kTileVectors ? 8 / Rows : kTileVectors;
  const int64_t vectors = pieces(block.columns, kLanes);
  const int64_t wide = vectors / kWide * kWide;
  const int64_t whole = vectors / kTileVectors * kTileVectors;
  if (wide > 0) multiply_tiles<Rows, kWide>(block, strip, 0, wide * kLanes);
  if (whole > wide) multiply_tiles<Rows, kTileVectors>(block, strip, wide * kLanes, whole * kLanes);
  if (vectors > whole) {
    with_constant<kTileVectors - 1>(vectors - whole, [&](auto rest) {
      multiply_tiles<Rows, rest.value>(block, strip, whole * kLanes, block.columns);
    });
  }
}

inline void multiply(const ProductBlock& block) {
  if (block.rows == 0) return;
  const Epilogue& epilogue = block.epilogue;
  const bool in_registers = epilogue.activation <= Activation::clamp && !epilogue.residual_last;
  // Strips of nearly equal height: a last one of a row or two would leave the multipliers idle.
  const int64_t strips = pieces(block.rows, kTileRows);
  const int64_t height = block.rows / strips;
  const int64_t taller = block.rows % strips;
  // The strips take turns at the panels of a tile, and each fetches a part of its panel.
  constexpr int64_t kTilePanels = kTileVectors * kLanes / kPanel;
  const int64_t parts = strips < kTilePanels ? 1 : strips / kTilePanels;
  const int64_t part_floats = block.segments * block.depth * kPanel / parts;

  Strip strip = {.row = 0,
                 .prefetch_from = block.b,
                 .prefetch_step = block.next_b ? pieces(kPanel * sizeof(float), parts) : 0,
                 .epilogue_in_registers = in_registers};
  for (int64_t s = 0; s < strips; ++s) {
    if (block.next_b != nullptr) {
      strip.prefetch_from =
          block.next_b + s % kTilePanels * block.panel_stride + s / kTilePanels * part_floats;
    }
    const int64_t rows = height + (s < taller);
    with_constant<kTileRows>(rows, [&](auto count) { multiply_strip<count.value>(block, strip); });
    if (!in_registers) {
      finish({block.c + strip.row * block.c_stride, block.c_stride, rows, block.columns}, epilogue,
             strip.row);
    }
    strip.row += rows;
  }
}

inline int64_t spin(int64_t rounds) {
  constexpr int kSums = 12;
  volatile float opaque = 1;
  Vec sums[kSums];
#pragma GCC unroll 12
  for (Vec& sum : sums) sum = splat(opaque);
  const Vec factor = splat(opaque / 2);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = fma(sum, factor, factor);
  }
#pragma GCC unroll 12
  for (const Vec& sum : sums) opaque = sum_of_lanes(sum)[0];
  return rounds * kSums * kLanes * 2;
}

}  // namespace
}  // namespace sprat::cpu
