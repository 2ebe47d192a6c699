// Views, which nearly every file here uses.
#pragma once

#include "backend/view.h"

namespace sprat::cpu {

using backend::dense_strides;
using backend::Ints;
using backend::inverse_permutation;
using backend::merge_axes;
using backend::offset_of;
using backend::permuted;
using backend::View;

/// The axes from the outermost in memory to the innermost. Those of size 1 come first.
inline Ints memory_order(const View& view) {
  const auto stride = [&](int64_t axis) { return view.shape[axis] == 1 ? INT64_MAX : view.strides[axis]; };
  Ints order;
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    auto place = order.begin();
    while (place != order.end() && stride(*place) >= stride(axis)) ++place;
    order.insert(place, axis);
  }
  return order;
}

}  // namespace sprat::cpu
