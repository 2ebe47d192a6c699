#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"
#include "host/primitives.h"

namespace sprat::host {
namespace {

// Elements that are read a row apart are taken this many at a time, so that the cache lines which one row
// touches are still there for the next.
constexpr int64_t kTransposeStrip = 64;

template <size_t kWidth>
void copy_spaced(const std::byte* x, Row from, std::byte* y, Row to, int64_t count) {
  constexpr int64_t kBytes = kWidth;
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(y + (to.start + i * to.stride) * kBytes, x + (from.start + i * from.stride) * kBytes, kWidth);
  }
}

void copy_row(const ConstArray& x, Row from, const Array& y, Row to, int64_t count) {
  const int64_t width = size_of(y.dtype);
  if (count == 0) return;
  if (from.stride == 1 && to.stride == 1) {
    copy_checking_signal(x.data + from.start * width, count * width, y.data + to.start * width);
    return;
  }
  switch (width) {
    case 1: return copy_spaced<1>(x.data, from, y.data, to, count);
    case 2: return copy_spaced<2>(x.data, from, y.data, to, count);
    case 4: return copy_spaced<4>(x.data, from, y.data, to, count);
    default: return copy_spaced<8>(x.data, from, y.data, to, count);
  }
}

void copy(Sizes shape, const ConstArray& x, const Layout& from, const Array& y, const Layout& to) {
  for (Rows rows(shape, std::array{from, to}); rows.next();) copy_row(x, rows[0], y, rows[1], rows.length());
}

// The element that stands at `index`, which may lie beyond either end of the axis.
int64_t padded_index(int64_t index, int64_t size, ir::PadMode mode) {
  if (mode == ir::PadMode::edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == ir::PadMode::wrap ? size : 2 * (size - 1);
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

void pad_from_data(const ir::PadAttrs& attrs, const ConstArray& x, const Array& y) {
  if (product(x.shape) == 0) {
    fail(ErrorCode::invalid_input, "an empty tensor has no elements to pad it with; pad it with a constant");
  }
  const size_t last = x.shape.size() - 1;
  const Layout layout = dense_layout(x.shape);
  const int64_t size = x.shape[last];
  const int64_t before = attrs.before[last].value();
  PerAxis position{};
  Row to;
  SignalMeter meter;
  do {
    Row from;
    for (size_t axis = 0; axis < last; ++axis) {
      const int64_t index = position[axis] - attrs.before[axis].value();
      from.start += padded_index(index, x.shape[axis], attrs.mode) * layout.strides[axis];
    }
    for (int64_t i = 0; i < y.shape[last];) {
      const int64_t count = i == before ? size : 1;
      copy_row(x, from.from(padded_index(i - before, size, attrs.mode)), y, to.from(i), count);
      i += count;
      meter.add(count);
    }
    to.start += y.shape[last];
  } while (advance(position, y.shape.first(last)));
}

}  // namespace

void reshape(const ConstArray& x, const Array& y) { copy_row(x, {}, y, {}, product(y.shape)); }

void broadcast(const ConstArray& x, const Array& y) {
  copy(y.shape, x, dense_layout(x.shape), y, dense_layout(y.shape));
}

void transpose(const ir::TransposeAttrs& attrs, const ConstArray& x, const Array& y) {
  const size_t rank = y.shape.size();
  if (rank == 0) return reshape(x, y);
  const Layout dense = dense_layout(x.shape);
  Layout from;
  Layout to = dense_layout(y.shape);
  PerAxis shape{};
  for (size_t axis = 0; axis < rank; ++axis) {
    from.strides[axis] = dense.strides[attrs.perm[axis]];
    shape[axis] = y.shape[axis];
  }
  const int64_t length = y.shape.back();
  const int64_t strip = from.strides[rank - 1] > 1 ? kTransposeStrip : length;
  const int64_t rows = product(y.shape.first(rank - 1));
  SignalMeter meter;
  for (; to.start < length; to.start += strip) {
    meter.add(rows * strip);
    from.start = to.start * from.strides[rank - 1];
    shape[rank - 1] = std::min(strip, length - to.start);
    copy({shape.data(), rank}, x, from, y, to);
  }
}

void slice(const ir::SliceAttrs& attrs, const ConstArray& x, const Array& y) {
  Layout from = dense_layout(x.shape);
  for (size_t axis = 0; axis < y.shape.size(); ++axis) {
    from.start += attrs.starts[axis].value() * from.strides[axis];
    from.strides[axis] *= y.shape[axis] > 1 ? attrs.steps[axis] : 0;  // A step never taken may be huge.
  }
  copy(y.shape, x, from, y, dense_layout(y.shape));
}

void concat(int64_t axis, Operands operands, const Array& y) {
  Layout to = dense_layout(y.shape);
  for (const ConstArray& x : operands) {
    check_signal();
    copy(x.shape, x, dense_layout(x.shape), y, to);
    to.start += x.shape[axis] * to.strides[axis];
  }
}

void pad(const ir::PadAttrs& attrs, const ConstArray& x, const ConstArray& fill, const Array& y) {
  if (attrs.mode != ir::PadMode::constant && !x.shape.empty()) return pad_from_data(attrs, x, y);
  broadcast(fill, y);
  Layout to = dense_layout(y.shape);
  for (size_t axis = 0; axis < y.shape.size(); ++axis)
    to.start += attrs.before[axis].value() * to.strides[axis];
  copy(x.shape, x, dense_layout(x.shape), y, to);
}

}  // namespace sprat::host
