#include "backends/vulkan/ops/window.h"

#include <algorithm>
#include <numeric>

namespace sprat::vulkan {
namespace {

Ints channels_last_order(int64_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

int64_t reach_of(const Window::Axis& axis, int64_t results) {
  return (results - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
}

}  // namespace

View as_pictures(const View& view, bool channels_last) {
  View pictures = channels_last ? view : view.transposed(channels_last_order(view.rank()));
  const int64_t missing = kSpatialAxes + 2 - view.rank();
  pictures.shape.insert(pictures.shape.begin() + 1, missing, 1);
  pictures.strides.insert(pictures.strides.begin() + 1, missing, 0);
  return pictures;
}

View allocate_pictures(Binder& binder, const Ints& shape, DType dtype, bool channels_last) {
  if (channels_last) return binder.allocate(shape, dtype);
  const Ints order = channels_last_order(std::ssize(shape));
  return binder.allocate(backend::permuted(shape, order), dtype)
      .transposed(backend::inverse_permutation(order));
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(axes, [](const Axis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.padded_end == axis.input;
  });
}

Window Window::cut(const Piece& piece, int64_t first, View& x) const {
  Window part = *this;
  for (int64_t i = 0; i < kSpatialAxes; ++i) {
    Axis& axis = part.axes[i];
    const int64_t origin = piece.start[first + i] * axis.stride - axis.before;
    const int64_t reach = reach_of(axis, piece.size[first + i]);
    Words().integer(reach);  // Kernels count that far.
    const int64_t begin = std::clamp<int64_t>(origin, 0, axis.input);
    axis.input = std::clamp<int64_t>(origin + reach, 0, axis.input) - begin;
    axis.before = begin - origin;
    axis.padded_end -= begin;
    x = x.sliced(first + i, begin, axis.input);
  }
  return part;
}

bool Window::reads_padding(const Piece& piece, int64_t first) const {
  for (int64_t i = 0; i < kSpatialAxes; ++i) {
    if (axes[i].input != reach_of(axes[i], piece.size[first + i])) return true;
  }
  return false;
}

void Window::write(Words& words) const {
  // The first lane is the picture's, which stays where it is.
  for (int64_t Axis::*field : {&Axis::input, &Axis::size, &Axis::stride, &Axis::dilation, &Axis::before}) {
    words.integer(field == &Axis::before ? 0 : 1);
    for (const Axis& axis : axes) words.integer(axis.*field);
  }
}

View bind_pool(Binder& binder, const ir::Node& node, const Ints& shape) {
  const auto& attrs = node.attrs<ir::PoolAttrs>();
  const View x = as_pictures(binder.view(node.input(0)), attrs.channels_last);
  const Window window(binder, attrs, attrs.window, x);
  View result = allocate_pictures(
      binder, shape, x.dtype == node.output()->dtype() ? x.dtype : binder.storage_for(node.output()),
      attrs.channels_last);
  const View y = as_pictures(result, attrs.channels_last);

  Window part;
  const auto cut = [&](const Piece& piece) {
    Views views = {cut_view(y, piece, kOuterAxes, true), cut_view(x, piece, 1, true)};
    part = window.cut(piece, 1, views[1]);
    return views;
  };
  const int64_t work = kWorkOfAMove + 4 * window.taps();
  for_each_piece(binder.traits(), y.shape, work, cut, [&](const Piece& piece, const Views& /*tried*/) {
    Launch launch = {.shader = Shader::pool,
                     .name = "pool",
                     .operands = cut(piece),
                     .shape = piece.size,
                     .constants = {attrs.kind == ir::PoolKind::average, attrs.count_padding},
                     .work = work};
    part.write(launch.words);
    launch.words.integer(1);
    for (const Window::Axis& axis : part.axes) launch.words.integer(axis.padded_end);
    binder.emit(std::move(launch));
  });
  return result;
}

}  // namespace sprat::vulkan
