#include "backends/vulkan/plan/pieces.h"

#include <algorithm>

#include "backends/vulkan/plan/plan.h"
#include "base/signal.h"

namespace sprat::vulkan {
namespace {

// So that a kernel can count them in 32 bits.
constexpr int64_t kMostPositions = 1 << 28;

class Cutter {
 public:
  using Cut = std::function<Views(const Piece&)>;
  using Emit = std::function<void(const Piece&, Views)>;

  Cutter(const Traits& traits, int64_t work, const Cut& cut, const Emit& emit)
      : traits_(traits),
        most_positions_(std::clamp<int64_t>(traits.max_work / std::max<int64_t>(work, 1), 1, kMostPositions)),
        cut_(cut),
        emit_(emit) {}

  void run(const Piece& piece) const {
    check_signal();
    Views views = cut_(piece);
    const std::optional<size_t> axis = axis_to_halve(piece, views);
    if (!axis) return emit_(piece, std::move(views));
    const Piece first = first_half(piece, *axis);
    Piece second = piece;
    second.start[*axis] += first.size[*axis];
    second.size[*axis] -= first.size[*axis];
    run(first);
    run(second);
  }

 private:
  static int64_t grain(const Piece& piece, size_t axis) { return axis + 1 == piece.size.size() ? 4 : 1; }

  static Piece first_half(Piece piece, size_t axis) {
    piece.size[axis] = round_up(piece.size[axis] / 2, grain(piece, axis));
    return piece;
  }

  // The bytes by which the operands pass their limits.
  int64_t excess(const Views& views) const {
    int64_t bytes = 0;
    for (size_t slot = 0; slot < views.size(); ++slot) {
      const auto [begin, end] = byte_span(views[slot]);
      bytes += std::max<int64_t>(end - begin - span_limit(traits_, slot), 0);
    }
    return bytes;
  }

  std::optional<size_t> axis_to_halve(const Piece& piece, const Views& views) const {
    const bool is_too_wide = excess(views) > 0;
    if (!is_too_wide && product(piece.size) <= most_positions_) return std::nullopt;
    std::optional<size_t> best;
    int64_t least = INT64_MAX;
    for (size_t axis = 0; axis < piece.size.size(); ++axis) {
      if (piece.size[axis] <= grain(piece, axis)) continue;
      // For work alone, the outermost, whose halves touch separate ranges and so need no barrier between
      // them.
      if (!is_too_wide) return axis;
      const int64_t left = excess(cut_(first_half(piece, axis)));
      if (left < least) best = axis;
      least = std::min(least, left);
    }
    return best;
  }

  const Traits& traits_;
  int64_t most_positions_;
  const Cut& cut_;
  const Emit& emit_;
};

}  // namespace

std::pair<int64_t, int64_t> byte_span(const View& view) {
  if (view.buffer < 0 || view.size() == 0) return {0, 0};
  int64_t first = view.offset;
  int64_t last = view.offset;
  for (int64_t axis = 0; axis < view.rank(); ++axis)
    (view.strides[axis] < 0 ? first : last) += (view.shape[axis] - 1) * view.strides[axis];
  return {first * size_of(view.dtype), (last + 1) * size_of(view.dtype)};
}

int64_t span_limit(const Traits& traits, size_t slot) {
  const bool shares_binding = traits.storage_buffers < int64_t{kOperandSlots} && slot + 1 >= kFewestSlots;
  // A binding begins and ends at round numbers.
  return traits.max_range / (shares_binding ? int64_t{kOperandSlots - kFewestSlots + 1} : 1) - 2 * kPlacement;
}

bool fits(const Traits& traits, const View& view, size_t slot) {
  const auto [begin, end] = byte_span(view);
  return end - begin <= span_limit(traits, slot);
}

void with_four_axes(Views views, int64_t first, int64_t count, const std::function<void(Views)>& visit) {
  Views shared(views.size());
  for (size_t i = 0; i < views.size(); ++i) {
    shared[i].shape = Ints(views[i].shape.begin() + first, views[i].shape.begin() + first + count);
    shared[i].strides = Ints(views[i].strides.begin() + first, views[i].strides.begin() + first + count);
  }
  backend::merge_axes(shared, kOuterAxes);
  const int64_t extra = shared[0].rank() - kOuterAxes;
  for (size_t i = 0; i < views.size(); ++i) {
    for (Ints View::*list : {&View::shape, &View::strides}) {
      Ints& all = views[i].*list;
      all.insert(all.erase(all.begin() + first, all.begin() + first + count),
                 (shared[i].*list).begin() + extra, (shared[i].*list).end());
    }
  }
  if (extra == 0) return visit(std::move(views));
  for (int64_t index = 0; index < product(std::span(shared[0].shape).first(extra)); ++index) {
    Views moved = views;
    for (size_t i = 0; i < views.size(); ++i) moved[i].offset += backend::offset_of(shared[i], extra, index);
    visit(std::move(moved));
  }
}

void for_each_piece(const Traits& traits, const Ints& shape, int64_t work,
                    const std::function<Views(const Piece&)>& cut,
                    const std::function<void(const Piece&, Views)>& emit) {
  if (product(shape) > 0) Cutter(traits, work, cut, emit).run({Ints(shape.size()), shape});
}

View cut_view(View view, const Piece& piece, int64_t axes, bool columns) {
  const auto cut = [&](size_t axis, size_t of_box) {
    view.offset += piece.start[of_box] * view.strides[axis];
    view.shape[axis] = piece.size[of_box];
  };
  for (int64_t axis = 0; axis < axes; ++axis) cut(axis, axis);
  if (columns) cut(view.shape.size() - 1, piece.size.size() - 1);
  return view;
}

void for_each_dispatch(const Traits& traits, Views views, const Ints& shape, bool whole_rows, int64_t work,
                       const std::function<void(const Ints&, Views)>& visit) {
  const int64_t outer = std::ssize(shape) - 1;
  if (product(std::span(shape).first(outer)) == 0) return;
  with_four_axes(std::move(views), 0, outer, [&](const Views& merged) {
    Ints box(merged[0].shape.begin(), merged[0].shape.begin() + kOuterAxes);
    box.push_back(whole_rows ? 1 : shape.back());
    const auto cut = [&](const Piece& piece) {
      Views parts;
      for (const View& view : merged) parts.push_back(cut_view(view, piece, kOuterAxes, !whole_rows));
      return parts;
    };
    for_each_piece(traits, box, whole_rows ? work * shape.back() : work, cut,
                   [&](const Piece& piece, Views parts) {
                     Ints size = piece.size;
                     if (whole_rows) size.back() = shape.back();
                     visit(size, std::move(parts));
                   });
  });
}

}  // namespace sprat::vulkan
