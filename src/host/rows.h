// Walking over tensors of any rank and strides, without allocating.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/signal.h"
#include "ir/dim.h"

namespace sprat::host {

using Sizes = std::span<const int64_t>;
/// One number an axis.
using PerAxis = std::array<int64_t, ir::kMaxRank>;

/// Where a tensor's elements lie, counted in elements.
struct Layout {
  int64_t start = 0;
  PerAxis strides{};
};

/// Row-major. An axis of size 1 gets stride 0, so the same layout also broadcasts the tensor.
Layout dense_layout(Sizes shape);

/// Steps to the next position in row-major order. After the last, it returns false and is at the first.
bool advance(PerAxis& position, Sizes shape);

/// Evenly spaced elements.
struct Row {
  int64_t start = 0;
  int64_t stride = 1;

  int64_t at(int64_t index) const { return start + index * stride; }
  Row from(int64_t index) const { return {at(index), stride}; }
};

/// Visits every position of a shape in row-major order, a row at a time, in several layouts at once.
/// Axes that all the layouts step through as one are merged, which makes the rows long.
class Rows {
 public:
  static constexpr size_t kMaxLayouts = 4;

  /// Short enough for a signal to be heard soon, and long enough that the step to the next costs nothing.
  static constexpr int64_t kLongest = 16384;

  Rows(Sizes shape, std::span<const Layout> layouts, int64_t longest = kLongest);

  /// Moves to the next row. After the last, it returns false and the walk can begin again. It throws if
  /// the signal is due.
  bool next();

  int64_t length() const { return length_; }
  Row operator[](size_t layout) const { return rows_[layout]; }

 private:
  std::array<Layout, kMaxLayouts> layouts_;
  size_t layout_count_;
  PerAxis shape_{};
  size_t rank_ = 0;
  int64_t longest_;

  PerAxis position_{};
  int64_t length_ = 0;
  std::array<Row, kMaxLayouts> rows_;
  SignalMeter meter_;
};

}  // namespace sprat::host
