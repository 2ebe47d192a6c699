// Where a tensor's elements lie. Transposes, slices, broadcasts and most reshapes only change a view.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/short_list.h"
#include "ir/dim.h"

namespace sprat::backend {

using Ints = ShortList;

/// The offset and the strides count elements. A stride may be 0 or negative.
struct View {
  /// Negative for an operand that is absent.
  int64_t buffer = -1;
  int64_t offset = 0;
  DType dtype = DType::f32;
  Ints shape;
  Ints strides;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t size() const { return product(shape); }
  bool is_dense() const;
  bool operator==(const View&) const = default;

  /// Nothing if no strides can express it.
  std::optional<View> reshaped(const Ints& new_shape) const;
  /// As a matrix of its last axis by all the others, if the elements of a row are adjacent.
  std::optional<View> as_rows() const;
  View transposed(const Ints& perm) const;
  View with_last_two_swapped() const;
  View broadcast(const Ints& new_shape) const;
  /// Broadcasts all but the last two axes.
  View stacked_as(Ints new_shape) const;
  View sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
};

Ints dense_strides(const Ints& shape);
Ints permuted(const Ints& sizes, const Ints& perm);
Ints inverse_permutation(const Ints& perm);

/// Gives views of one shape the fewest axes, at least `min_rank`, that keep their elements' order.
void merge_axes(std::span<View> views, int64_t min_rank);

/// The offset of the `index`th position, in row-major order, among the first `axes` axes.
inline int64_t offset_of(const View& view, int64_t axes, int64_t index) {
  int64_t offset = 0;
  for (int64_t axis = axes - 1; axis >= 0 && index > 0; --axis) {
    offset += index % view.shape[axis] * view.strides[axis];
    index /= view.shape[axis];
  }
  return offset;
}

}  // namespace sprat::backend
