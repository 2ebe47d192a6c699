#include "backend/view.h"

#include <algorithm>

namespace sprat::backend {

Ints dense_strides(const Ints& shape) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_multiply(stride, shape[axis]);
  }
  return strides;
}

Ints permuted(const Ints& sizes, const Ints& perm) {
  Ints result(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) result[axis] = sizes[perm[axis]];
  return result;
}

Ints inverse_permutation(const Ints& perm) {
  Ints inverse(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = static_cast<int64_t>(axis);
  return inverse;
}

bool View::is_dense() const {
  int64_t expected = 1;
  for (int64_t axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

std::optional<View> View::reshaped(const Ints& new_shape) const {
  View result = {buffer, offset, dtype, new_shape, dense_strides(new_shape)};
  if (is_dense()) return result;
  // Each new axis must lie within one run of evenly spaced elements.
  View runs = *this;
  merge_axes({&runs, 1}, 1);
  int64_t run = runs.rank() - 1;
  int64_t covered = 1;
  for (int64_t axis = result.rank() - 1; axis >= 0; --axis) {
    if (covered == runs.shape[run] && run > 0) {
      --run;
      covered = 1;
    }
    result.strides[axis] = runs.strides[run] * covered;
    covered *= new_shape[axis];
    if (runs.shape[run] % covered != 0) return std::nullopt;
  }
  return result;
}

std::optional<View> View::as_rows() const {
  std::optional<View> matrix = reshaped({product(std::span(shape).first(rank() - 1)), shape.back()});
  if (matrix && matrix->shape[1] > 1 && matrix->strides[1] != 1) return std::nullopt;
  return matrix;
}

View View::transposed(const Ints& perm) const {
  return {buffer, offset, dtype, permuted(shape, perm), permuted(strides, perm)};
}

View View::broadcast(const Ints& new_shape) const {
  View result = {buffer, offset, dtype, new_shape, Ints(new_shape.size(), 0)};
  const int64_t added = result.rank() - rank();
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    ensure(shape[axis] == new_shape[added + axis], "sizes do not broadcast");
    result.strides[added + axis] = strides[axis];
  }
  return result;
}

View View::with_last_two_swapped() const {
  View view = *this;
  std::swap(view.shape.end()[-2], view.shape.back());
  std::swap(view.strides.end()[-2], view.strides.back());
  return view;
}

View View::stacked_as(Ints new_shape) const {
  std::copy(shape.end() - 2, shape.end(), new_shape.end() - 2);
  return broadcast(new_shape);
}

View View::sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  View result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

void merge_axes(std::span<View> views, int64_t min_rank) {
  const Ints shape = views[0].shape;
  int64_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool continues = kept > 0 && std::all_of(views.begin(), views.end(), [&](const View& view) {
                             return view.strides[kept - 1] == view.strides[axis] * shape[axis];
                           });
    if (!continues) ++kept;
    for (View& view : views) {
      view.shape[kept - 1] = continues ? view.shape[kept - 1] * shape[axis] : shape[axis];
      view.strides[kept - 1] = view.strides[axis];
    }
  }
  const int64_t missing = std::max<int64_t>(0, min_rank - kept);
  for (View& view : views) {
    view.shape.resize(kept);
    view.strides.resize(kept);
    view.shape.insert(view.shape.begin(), missing, 1);
    view.strides.insert(view.strides.begin(), missing, kept == 0 ? 1 : 0);
  }
}

}  // namespace sprat::backend
