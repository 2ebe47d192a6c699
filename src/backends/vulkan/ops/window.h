// How the window of a convolution or a pool moves. Kernels see pictures as [picture, z, y, x, channel].
#pragma once

#include <array>

#include "backends/vulkan/ops/ops.h"

namespace sprat::vulkan {

inline constexpr int64_t kSpatialAxes = 3;

/// A view of a convolution's or a pool's data, as a picture of three spatial axes.
View as_pictures(const View& view, bool channels_last);
/// A new tensor of that shape, which lies channels-last either way.
View allocate_pictures(Binder& binder, const Ints& shape, DType dtype, bool channels_last);

struct Window {
  struct Axis {
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t before = 0;
    int64_t input = 1;
    /// Where the padding after the input ends.
    int64_t padded_end = 1;
  };

  Window() = default;
  /// From ConvAttrs or PoolAttrs, and the input as pictures.
  template <class Attrs>
  Window(const Binder& binder, const Attrs& attrs, std::span<const int64_t> sizes, const View& x) {
    const Ints before = binder.evaluate(attrs.before);
    const Ints after = binder.evaluate(attrs.after);
    for (size_t i = 0, at = axes.size() - sizes.size(); i < sizes.size(); ++i, ++at) {
      axes[at] = {sizes[i],  attrs.strides[i], attrs.dilations[i],
                  before[i], x.shape[1 + at],  x.shape[1 + at] + after[i]};
    }
  }

  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }
  /// Whether each result reads the one pixel in its own place.
  bool is_pointwise() const;
  /// For the results of a piece whose spatial axes begin at `first`: narrows the input to what they read, and
  /// gives the window as it moves over that.
  Window cut(const Piece& piece, int64_t first, View& x) const;
  /// After a cut.
  bool reads_padding(const Piece& piece, int64_t first) const;
  /// Adds WINDOW_PARAMETERS.
  void write(Words& words) const;

  std::array<Axis, kSpatialAxes> axes;
};

}  // namespace sprat::vulkan
