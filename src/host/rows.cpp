#include "host/rows.h"

#include <algorithm>

#include "base/error.h"

namespace sprat::host {
namespace {

bool is_empty(Sizes shape) { return std::find(shape.begin(), shape.end(), 0) != shape.end(); }

}  // namespace

Layout dense_layout(Sizes shape) {
  Layout layout;
  if (is_empty(shape)) return layout;  // Its other sizes may have a product that overflows.
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    layout.strides[axis] = shape[axis] == 1 ? 0 : stride;
  }
  return layout;
}

bool advance(PerAxis& position, Sizes shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

Rows::Rows(Sizes shape, std::span<const Layout> layouts, int64_t longest)
    : layout_count_(layouts.size()), longest_(longest) {
  ensure(layouts.size() <= kMaxLayouts, "too many layouts in one walk");
  for (size_t i = 0; i < layout_count_; ++i) layouts_[i].start = layouts[i].start;
  if (is_empty(shape)) return;

  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool merges = rank_ > 0;
    for (size_t i = 0; merges && i < layout_count_; ++i) {
      merges = layouts_[i].strides[rank_ - 1] == layouts[i].strides[axis] * shape[axis];
    }
    if (!merges) shape_[rank_++] = 1;
    shape_[rank_ - 1] *= shape[axis];
    for (size_t i = 0; i < layout_count_; ++i) layouts_[i].strides[rank_ - 1] = layouts[i].strides[axis];
  }
  if (rank_ == 0) shape_[rank_++] = 1;
}

bool Rows::next() {
  if (rank_ == 0) return false;
  meter_.add(length_);
  const size_t last = rank_ - 1;
  position_[last] += length_;
  if (position_[last] == shape_[last]) {
    position_[last] = 0;
    length_ = 0;
    if (!advance(position_, {shape_.data(), last})) return false;
  }
  length_ = std::min(longest_, shape_[last] - position_[last]);
  for (size_t i = 0; i < layout_count_; ++i) {
    const Layout& layout = layouts_[i];
    rows_[i] = {layout.start, layout.strides[last]};
    for (size_t axis = 0; axis < rank_; ++axis) rows_[i].start += position_[axis] * layout.strides[axis];
  }
  return true;
}

}  // namespace sprat::host
