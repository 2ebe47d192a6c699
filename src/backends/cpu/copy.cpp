#include "backends/cpu/copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backend/statistics.h"
#include "backends/cpu/parallel.h"

namespace sprat::cpu {
namespace {

struct Plane {
  const std::byte* from;
  std::byte* to;
  int64_t rows;
  int64_t columns;
};

// A copy as a stack of matrices, cut into tiles that threads can share.
class Copy {
 public:
  Copy(const KernelSet& kernels, const View& from, const View& to)
      : kernels_(&kernels), element_(size_of(from.dtype)), views_{from, to} {
    merge_axes(views_, 2);
    choose_method();
    const int64_t rank = views_[0].rank();
    rows_ = views_[0].shape[rank - 2];
    columns_ = views_[0].shape[rank - 1];
    // A transpose works on whole cache lines of both sides.
    const int64_t least_rows = method_ == Method::rows ? 1 : kLineElements;
    tile_columns_ = std::min(columns_, kTileElements / least_rows);
    tile_rows_ = std::min(rows_, kTileElements / tile_columns_ / least_rows * least_rows);
  }

  const char* name() const { return method_ == Method::transpose ? "transpose" : "copy"; }

  void run(const std::byte* from, std::byte* to, ThreadPool& pool) const {
    const int64_t outer_axes = views_[0].rank() - 2;
    const int64_t across = divide_up(columns_, tile_columns_);
    const int64_t tiles = divide_up(rows_, tile_rows_) * across;
    const int64_t planes = views_[0].size() / (rows_ * columns_);
    for_ranges(pool, planes * tiles, tile_rows_ * tile_columns_ / 2 + 1, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t row = index % tiles / across * tile_rows_;
        const int64_t column = index % across * tile_columns_;
        const auto corner = [&](const View& view) {
          return element_ * (offset_of(view, outer_axes, index / tiles) + row * view.strides[outer_axes] +
                             column * view.strides.back());
        };
        copy({from + corner(views_[0]), to + corner(views_[1]), std::min(tile_rows_, rows_ - row),
              std::min(tile_columns_, columns_ - column)});
      }
    });
  }

 private:
  enum class Method : uint8_t { rows, transpose, elements };
  static constexpr int64_t kTileElements = 4096;
  static constexpr int64_t kLineElements = 16;
  // Below this, setting up a row or a square of vectors costs more than moving the elements singly.
  static constexpr int64_t kShortRun = 4;

  void choose_method() {
    const int64_t last = views_[0].rank() - 1;
    const Ints& strides = views_[0].strides;
    const bool written_in_rows = views_[1].strides[last] == 1 && views_[1].shape[last] >= kShortRun;
    if (written_in_rows && strides[last] == 1) {
      method_ = Method::rows;
      return;
    }
    // The plane is spanned by the axes along which each side is adjacent.
    const int64_t read_along = std::find(strides.begin(), strides.end() - 1, 1) - strides.begin();
    if (read_along < last) {
      Ints order(last + 1);
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin() + read_along, order.begin() + read_along + 1, order.end() - 1);
      for (View& view : views_) view = view.transposed(order);
    }
    const bool square = written_in_rows && read_along < last && views_[0].shape[last - 1] >= kShortRun;
    method_ = square && element_ == 4 ? Method::transpose : Method::elements;
  }

  int64_t row_stride(int side) const { return views_[side].strides.end()[-2]; }
  int64_t column_stride(int side) const { return views_[side].strides.back(); }

  void copy(const Plane& plane) const {
    switch (method_) {
      case Method::rows:
        for (int64_t row = 0; row < plane.rows; ++row) {
          std::memcpy(plane.to + row * row_stride(1) * element_, plane.from + row * row_stride(0) * element_,
                      plane.columns * element_);
        }
        return;
      case Method::transpose:
        return kernels_->transpose(plane.from, column_stride(0), plane.columns, plane.rows, plane.to,
                                   row_stride(1));
      case Method::elements:
        return element_ == 1   ? copy_elements<1>(plane)
               : element_ == 2 ? copy_elements<2>(plane)
               : element_ == 4 ? copy_elements<4>(plane)
                               : copy_elements<8>(plane);
    }
  }

  template <int64_t Size>
  void copy_elements(const Plane& plane) const {
    struct Axis {
      int64_t count, from, to;
    };
    Axis outer = {plane.rows, row_stride(0) * Size, row_stride(1) * Size};
    Axis inner = {plane.columns, column_stride(0) * Size, column_stride(1) * Size};
    if (inner.count < kShortRun) std::swap(outer, inner);
    for (int64_t i = 0; i < outer.count; ++i) {
      const std::byte* from = plane.from + i * outer.from;
      std::byte* to = plane.to + i * outer.to;
#pragma GCC unroll 4
      for (int64_t j = 0; j < inner.count; ++j) std::memcpy(to + j * inner.to, from + j * inner.from, Size);
    }
  }

  const KernelSet* kernels_;
  int64_t element_;
  std::array<View, 2> views_;
  Method method_ = Method::elements;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
};

}  // namespace

void emit_copy(Binder& binder, const View& from, const View& to) {
  if (from.size() == 0) return;
  const Copy copy(binder.kernels(), from, to);
  binder.emit(copy.name(), {from, to}, [copy, bytes = from.size() * size_of(from.dtype)](const Frame& frame) {
    if (frame.at(0) == frame.at(1)) return;  // A state that grows in place.
    backend::statistics().copied_bytes += bytes;
    copy.run(frame.at<std::byte>(0), frame.at<std::byte>(1), frame.pool());
  });
}

View emit_padded(Binder& binder, const View& x, const Ints& before, const Ints& after, const View& fill) {
  Ints shape = x.shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  View padded = binder.allocate(shape, x.dtype);

  // Peels the two margins off each axis in turn.
  std::vector<std::pair<Copy, int64_t>> margins;
  View inside = padded;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    for (const View& margin : {inside.sliced(axis, 0, before[axis]),
                               inside.sliced(axis, before[axis] + x.shape[axis], after[axis])}) {
      if (margin.size() == 0) continue;
      margins.emplace_back(Copy(binder.kernels(), View{.dtype = x.dtype}.broadcast(margin.shape), margin),
                           margin.offset * size_of(x.dtype));
    }
    inside = inside.sliced(axis, before[axis], x.shape[axis]);
  }
  if (!margins.empty()) {
    binder.emit("pad", {fill, padded}, [margins = std::move(margins)](const Frame& frame) {
      constexpr std::byte kZero[8] = {};
      const std::byte* value = frame.at<std::byte>(0) ? frame.at<std::byte>(0) : kZero;
      for (const auto& [margin, offset] : margins)
        margin.run(value, frame.at<std::byte>(1) + offset, frame.pool());
    });
  }
  emit_copy(binder, x, inside);
  return padded;
}

}  // namespace sprat::cpu
