// Cuts an operator's work into dispatches that a device can take: of few axes, within the range of a binding,
// and short enough for one submission.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "backend/view.h"
#include "backends/vulkan/device/traits.h"

namespace sprat::vulkan {

using backend::Ints;
using backend::View;
using Views = std::vector<View>;

/// A kernel's views have so many axes in front, and their columns last.
inline constexpr int64_t kOuterAxes = 4;
/// The arithmetic that a GPU does in the time that it moves one element.
inline constexpr int64_t kWorkOfAMove = 64;
/// Of all an invocation's loops together. Some drivers silently stop them at 65,535.
inline constexpr int64_t kMostIterations = 50'000;

/// From the first byte that it touches to beyond the last.
std::pair<int64_t, int64_t> byte_span(const View& view);
/// The most that an operand in that slot may span.
int64_t span_limit(const Traits& traits, size_t slot = 0);
bool fits(const Traits& traits, const View& view, size_t slot = 0);

/// Merges `count` axes from `first` on, which the views share, into exactly kOuterAxes. Where they do not
/// merge so far, it calls `visit` for each position of those in front.
void with_four_axes(Views views, int64_t first, int64_t count, const std::function<void(Views)>& visit);

struct Piece {
  Ints start;
  Ints size;
};

/// Cuts the box `shape`, whose last axis is cut only at multiples of four, until the operands that `cut`
/// gives for each piece fit. `work` is that of one position.
void for_each_piece(const Traits& traits, const Ints& shape, int64_t work,
                    const std::function<Views(const Piece&)>& cut,
                    const std::function<void(const Piece&, Views)>& emit);

/// The piece of a view whose first `axes` are the box's first, and perhaps whose columns are the box's last.
View cut_view(View view, const Piece& piece, int64_t axes, bool columns);

/// All of the above for views of one shape, but for any axes just before the columns. `visit` gets the shape
/// of the outer axes and the columns too. With `whole_rows`, each view keeps its own columns.
void for_each_dispatch(const Traits& traits, Views views, const Ints& shape, bool whole_rows, int64_t work,
                       const std::function<void(const Ints&, Views)>& visit);

}  // namespace sprat::vulkan
