// Matrix products. `a` is read where it lies, one element at a time; `b` a vector at a time.
#pragma once

#include "backends/cpu/kernels/generic/epilogue.h"
#include "backends/cpu/kernels/generic/product_of_pairs.h"

namespace sprat::cpu {
namespace {

// Strips of one height, and the columns that tiles of one width cover in them.
struct Band {
  int64_t first_row;
  int64_t first_strip;
  int64_t strips;
  int64_t begin;
  int64_t end;
  // The strips take turns at the panels of the next block, and each fetches a part of its panel.
  int64_t prefetch_part;
  int64_t prefetch_step;
};

// `Partial` is for a tile whose last vector reaches past the last column.
template <int Rows, int Vectors, bool Partial>
class Tile {
 public:
  [[gnu::always_inline]] Tile(const ProductBlock& block, int64_t row, int64_t column)
      : block_(block), row_(row), column_(column) {
    if (block.accumulate) {
      each_sum(block.c, block.c_stride, [](Vec& sum, const float* c, int64_t n) { sum = load(c, n); });
    } else if (block.bias != nullptr) {
      each_sum(block.bias, 0, [](Vec& sum, const float* bias, int64_t) { sum = load(bias); });
    } else {
      each_sum(block.c, 0, [](Vec& sum, const float*, int64_t) { sum = Vec{}; });
    }
  }

  [[gnu::always_inline]] void accumulate(const float* const (&rows)[Rows], const float* b,
                                         const float* next_b, int64_t prefetch_step) {
    const int64_t panel_stride = block_.panel_stride;
    const int64_t b_stride = block_.b_stride;
    const auto* ahead = reinterpret_cast<const char*>(next_b);
    for (int64_t segment = 0; segment < block_.segments; ++segment) {
      int64_t k = block_.segment_offsets ? block_.segment_offsets[segment] : 0;
      // Not unrolled: the multipliers are busy as it is, and g++ would spill sums.
#pragma GCC unroll 1
      for (const int64_t end = k + block_.depth; k != end; ++k, b += b_stride, ahead += prefetch_step) {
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
      const Bounds bounds = bounds_of(epilogue);
      each_sum(block_.c, 0,
               [&](Vec& sum, const float*, int64_t) { sum = clamp(sum, bounds.low, bounds.high); });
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
    Float* line = matrix + row_ * stride + column_;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r, line += stride) {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        body(sums_[r][v], line + v * kLanes, Partial && v + 1 == Vectors ? block_.columns % kLanes : kLanes);
      }
    }
  }

  const ProductBlock& block_;
  int64_t row_;
  int64_t column_;
  Vec sums_[Rows][Vectors];
};

template <int Rows, int Vectors, bool Partial = false>
[[gnu::noinline]] void multiply_tiles(const ProductBlock& block, const Band& band) {
  const bool in_registers = fits_registers(block.epilogue);
  const float* next_b = block.next_b ? block.next_b : block.b;
  const int64_t next_panel_stride =
      block.next_panel_stride != 0 ? block.next_panel_stride : block.panel_stride;
  for (int64_t s = 0; s < band.strips; ++s) {
    const int64_t row = band.first_row + s * Rows;
    const float* rows[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      rows[r] = block.a + (block.row_offsets ? block.row_offsets[row + r] : (row + r) * block.a_stride);
    }
    const int64_t turn = band.first_strip + s;
    const int64_t ahead = turn % kTilePanels * next_panel_stride + turn / kTilePanels * band.prefetch_part;
    for (int64_t column = band.begin; column < band.end; column += Vectors * kLanes) {
      const int64_t start = static_cast<int64_t>(static_cast<uint64_t>(column) / kPanel) * block.panel_stride;
      Tile<Rows, Vectors, Partial> tile(block, row, column);
      tile.accumulate(rows, block.b + start, next_b + start + ahead, band.prefetch_step);
      if (in_registers) tile.apply(block.epilogue);
      tile.write();
    }
    if (!in_registers) {
      finish({block.c + row * block.c_stride + band.begin, block.c_stride, Rows, band.end - band.begin},
             block.epilogue, row, band.begin);
    }
  }
}

template <int Rows>
void multiply_band(const ProductBlock& block, Band band) {
  // Eight sums under way hide the latency of a multiply-add, so a tile of few rows is made wider.
  constexpr int kWide = Rows <= 2 && 8 / Rows > kTileVectors ? 8 / Rows : kTileVectors;
  const auto reach = [&](int64_t end) {
    band.begin = band.end;
    band.end = end;
    return band.begin < band.end;
  };
  const auto whole_tiles = [&](int64_t vectors) {
    return block.columns / (vectors * kLanes) * (vectors * kLanes);
  };
  if (reach(whole_tiles(kWide))) multiply_tiles<Rows, kWide>(block, band);
  if (reach(whole_tiles(kTileVectors))) multiply_tiles<Rows, kTileVectors>(block, band);
  if (!reach(block.columns)) return;
  with_constant<kTileVectors>(pieces(band.end - band.begin, kLanes), [&](auto vectors) {
    block.columns % kLanes == 0 ? multiply_tiles<Rows, vectors.value>(block, band)
                                : multiply_tiles<Rows, vectors.value, true>(block, band);
  });
}

inline void multiply(const ProductBlock& block) {
  if (block.rows == 0) return;
  if (block.in_pairs) return multiply_pairs(block);
  // Strips of nearly equal height: a last one of a row or two would leave the multipliers idle.
  const int64_t strips = pieces(block.rows, kTileRows);
  const int64_t height = block.rows / strips;
  const int64_t taller = block.rows % strips;
  Band band = {.strips = taller};
  if (block.next_b != nullptr) {
    const int64_t parts = strips < kTilePanels ? 1 : strips / kTilePanels;
    band.prefetch_part = block.segments * block.depth * kPanel / parts;
    band.prefetch_step = pieces(kPanel * sizeof(float), parts);
  }
  const auto run = [&](auto rows) { multiply_band<rows.value>(block, band); };
  if (taller > 0) with_constant<kTileRows>(height + 1, run);
  band.first_row = taller * (height + 1);
  band.first_strip = taller;
  band.strips = strips - taller;
  with_constant<kTileRows>(height, run);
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
