// Each band of rows gets its own means, and its squared deviations from them, while it is in the first cache.
// Merging those gives the variance with no cancellation, and with one reading of the input.
#include "backends/cpu/ops/normalize_columns.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

class ColumnNorm {
  enum Operand : uint8_t { kInput, kMoments, kResult };
  // The sides of a tile, which with its deviations takes 32 KiB.
  static constexpr int64_t kSide = 64;

 public:
  ColumnNorm(const KernelSet& kernels, const ir::NormalizeAttrs& attrs, int64_t planes, int64_t rows,
             int64_t columns)
      : kernels_(&kernels),
        epsilon_(attrs.epsilon),
        planes_(planes),
        rows_(rows),
        columns_(columns),
        bands_(divide_up(rows, kSide)) {}

  Ints moments_shape() const { return {planes_, bands_, 2, columns_}; }

  void operator()(const Frame& frame) const {
    const int64_t across = divide_up(columns_, kSide);
    const auto each_tile = [&](int64_t bands, int64_t cycles, auto method) {
      for_ranges(frame.pool(), planes_ * bands * across, cycles, [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index)
          (this->*method)(frame, tile_at(index / across / bands, index / across % bands, index % across));
      });
    };
    each_tile(bands_, kSide * kSide / 2, &ColumnNorm::measure);
    each_tile(1, bands_ * kSide * 4, &ColumnNorm::merge);
    each_tile(bands_, kSide * kSide / 2, &ColumnNorm::apply);
  }

 private:
  struct Patch {
    int64_t offset;
    int64_t rows;
    int64_t columns;
    // Where its means lie, and those of its plane's first band. The sums of squares are a row further.
    int64_t moments;
    int64_t first_moments;
  };

  int64_t rows_of(int64_t band) const { return std::min(kSide, rows_ - band * kSide); }

  Patch tile_at(int64_t plane, int64_t band, int64_t strip) const {
    const int64_t column = strip * kSide;
    const int64_t first_moments = plane * bands_ * 2 * columns_ + column;
    return {(plane * rows_ + band * kSide) * columns_ + column, rows_of(band),
            std::min(kSide, columns_ - column), first_moments + band * 2 * columns_, first_moments};
  }

  static void map(MapKernel kernel, const Patch& tile, MapBlock::Operand a, MapBlock::Operand b, float* y) {
    kernel({.inputs = {a, b}, .output = y, .rows = tile.rows, .columns = tile.columns});
  }

  void measure(const Frame& frame, const Patch& tile) const {
    const auto sum = [&](const float* x, int64_t stride, int64_t divisor, float* y) {
      kernels_->fold_columns({.input = x,
                              .counts = {1, 1, tile.rows},
                              .strides = {0, 0, stride},
                              .divisor = static_cast<float>(divisor),
                              .output = y,
                              .columns = tile.columns});
    };
    const float* x = frame.at(kInput) + tile.offset;
    float* means = frame.at(kMoments) + tile.moments;
    alignas(kAlignment) float squares[kSide * kSide];
    sum(x, columns_, tile.rows, means);
    map(kernels_->map.sub, tile, {x, columns_}, {means}, squares);
    map(kernels_->map.mul, tile, {squares, tile.columns}, {squares, tile.columns}, squares);
    sum(squares, tile.columns, 1, means + columns_);
  }

  // Leaves each column's mean and factor in the first band's place.
  void merge(const Frame& frame, const Patch& tile) const {
    float* first = frame.at(kMoments) + tile.moments;
    double means[kSide] = {};
    double squares[kSide] = {};
    double seen = 0;
    for (int64_t band = 0; band < bands_; ++band) {
      const float* moments = first + band * 2 * columns_;
      const auto added = static_cast<double>(rows_of(band));
      const double share = added / (seen + added);
      for (int64_t i = 0; i < tile.columns; ++i) {
        const double shift = moments[i] - means[i];
        means[i] += shift * share;
        squares[i] += moments[columns_ + i] + shift * shift * seen * share;
      }
      seen += added;
    }
    for (int64_t i = 0; i < tile.columns; ++i) {
      first[i] = static_cast<float>(means[i]);
      first[columns_ + i] = static_cast<float>(1 / std::sqrt(squares[i] / seen + epsilon_));
    }
  }

  void apply(const Frame& frame, const Patch& tile) const {
    const float* means = frame.at(kMoments) + tile.first_moments;
    alignas(kAlignment) float deviations[kSide * kSide];
    map(kernels_->map.sub, tile, {frame.at(kInput) + tile.offset, columns_}, {means}, deviations);
    for (int64_t row = 0; row < tile.rows; ++row) {
      map(kernels_->map.mul, {.rows = 1, .columns = tile.columns}, {deviations + row * tile.columns},
          {means + columns_}, frame.at(kResult) + tile.offset + row * columns_);
    }
  }

  const KernelSet* kernels_;
  float epsilon_;
  int64_t planes_;
  int64_t rows_;
  int64_t columns_;
  int64_t bands_;
};

}  // namespace

std::optional<View> emit_normalized_columns(Binder& binder, const View& x, const ir::NormalizeAttrs& attrs) {
  const Ints order = memory_order(x);
  const View stored = x.transposed(order);
  if (attrs.rms || !stored.is_dense()) return std::nullopt;
  int64_t planes = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  for (const int64_t axis : order) {
    const bool is_normalized = std::ranges::count(attrs.axes, axis) > 0;
    if (is_normalized && columns > 1) return std::nullopt;
    (is_normalized ? rows : rows == 1 ? planes : columns) *= x.shape[axis];
  }
  if (columns < kPanel) return std::nullopt;
  const ColumnNorm call(binder.kernels(), attrs, planes, rows, columns);
  const View result = binder.allocate(stored.shape);
  binder.emit("normalize", {stored, binder.allocate(call.moments_shape()), result}, call);
  return result.transposed(inverse_permutation(order));
}

}  // namespace sprat::cpu
