// The geometry that convolutions and pools share.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/cpu/binder.h"

namespace sprat::cpu {

/// How a window slides along one spatial axis.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  struct Taps {
    int64_t first;
    int64_t count;
    /// Where the first of them lies in the input.
    int64_t position;
  };

  /// The taps of the window for output `index` that lie from `low` up to `high`.
  Taps taps_within(int64_t index, int64_t low, int64_t high) const {
    const int64_t start = index * stride - before;
    const auto taps_below = [&](int64_t limit) {
      return limit > start ? std::min(divide_up(limit - start, dilation), taps) : 0;
    };
    const int64_t first = taps_below(low);
    const int64_t count = taps_below(high) - first;
    return count > 0 ? Taps{first, count, start + first * dilation} : Taps{0, 0, 0};
  }
  Taps taps_inside(int64_t index) const { return taps_within(index, 0, input); }
};

/// One for each spatial axis, given the channels-last shapes and a ConvAttrs or PoolAttrs.
template <class Attrs>
std::vector<Slide> slides_of(const Binder& binder, const Attrs& attrs, const Ints& window, const Ints& input,
                             const Ints& output) {
  const Ints before = binder.evaluate(attrs.before);
  const Ints after = binder.evaluate(attrs.after);
  std::vector<Slide> slides;
  slides.reserve(window.size());
  for (size_t axis = 0; axis < window.size(); ++axis) {
    slides.push_back({input[axis + 1], output[axis + 1], window[axis], attrs.strides[axis],
                      attrs.dilations[axis], before[axis], after[axis]});
  }
  return slides;
}

/// The permutation that makes a tensor of this rank channels-last, if it is not.
inline Ints to_channels_last(int64_t rank, bool already) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  if (!already) std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return perm;
}

}  // namespace sprat::cpu
