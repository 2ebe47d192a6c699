#include <array>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "host/primitives.h"

namespace sprat::host {
namespace {

// The index at `offset`, counted from the front of an axis of `shape`.
int64_t index_at(const ConstArray& indices, int64_t offset, Sizes shape, int64_t axis) {
  const int64_t index = indices.dtype == DType::i32 ? reinterpret_cast<const int32_t*>(indices.data)[offset]
                                                    : reinterpret_cast<const int64_t*>(indices.data)[offset];
  const int64_t size = shape[axis];
  if (index < -size || index >= size) {
    fail(ErrorCode::invalid_input, "the index ", index, " is out of range for axis ", axis, ", of size ",
         size, "; check the inputs that the indices come from");
  }
  return index < 0 ? index + size : index;
}

// Which slice the `tuple`th tuple of indices picks, among those of the axes from `first_axis` on.
int64_t slice_of_tuple(const ConstArray& indices, int64_t tuple, Sizes shape, int64_t first_axis) {
  const int64_t length = indices.shape.back();
  int64_t slice = 0;
  for (int64_t i = 0; i < length; ++i) {
    slice = slice * shape[first_axis + i] + index_at(indices, tuple * length + i, shape, first_axis + i);
  }
  return slice;
}

// Calls `visit(offset in indices, offset of the element that it picks)`.
template <class Visit>
void for_each_pick(int64_t axis, Sizes shape, const ConstArray& indices, const Visit& visit) {
  Layout others = dense_layout(shape);
  const int64_t stride = std::exchange(others.strides[axis], 0);
  for (Rows rows(indices.shape, std::array{dense_layout(indices.shape), others}); rows.next();) {
    for (int64_t i = 0; i < rows.length(); ++i) {
      const int64_t offset = rows[0].at(i);
      visit(offset, rows[1].at(i) + index_at(indices, offset, shape, axis) * stride);
    }
  }
}

ir::Op combining_op(ir::ScatterMode mode) {
  switch (mode) {
    case ir::ScatterMode::add: return ir::Op::add;
    case ir::ScatterMode::mul: return ir::Op::mul;
    case ir::ScatterMode::min: return ir::Op::min;
    case ir::ScatterMode::max: return ir::Op::max;
    case ir::ScatterMode::replace: break;
  }
  internal_error("this mode combines nothing");
}

void update(ir::ScatterMode mode, const ConstArray& updates, int64_t from, const Array& y, int64_t to,
            int64_t count) {
  const int64_t width = size_of(y.dtype);
  const Sizes shape(&count, 1);
  const ConstArray source = {y.dtype, shape, updates.data + from * width};
  const Array target = {y.dtype, shape, y.data + to * width};
  if (mode == ir::ScatterMode::replace) return reshape(source, target);
  elementwise(combining_op(mode), {}, std::array{ConstArray{y.dtype, shape, target.data}, source}, target);
}

}  // namespace

void gather(int64_t axis, const ConstArray& x, const ConstArray& indices, const Array& y) {
  const int64_t blocks = product(x.shape.first(axis));
  const int64_t picks = product(indices.shape);
  const int64_t run = product(x.shape.subspan(axis + 1));
  const int64_t bytes = run * size_of(x.dtype);
  SignalMeter meter;
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t pick = 0; pick < picks; ++pick) {
      const int64_t slice = block * x.shape[axis] + index_at(indices, pick, x.shape, axis);
      copy_checking_signal(x.data + slice * bytes, bytes, y.data + (block * picks + pick) * bytes);
      meter.add(run);
    }
  }
}

void gather_elements(int64_t axis, const ConstArray& x, const ConstArray& indices, const Array& y) {
  const int64_t width = size_of(x.dtype);
  for_each_pick(axis, x.shape, indices, [&](int64_t to, int64_t from) {
    std::memcpy(y.data + to * width, x.data + from * width, width);
  });
}

void gather_nd(int64_t batch_axes, const ConstArray& x, const ConstArray& indices, const Array& y) {
  const int64_t length = indices.shape.back();
  const int64_t tuples = product(indices.shape.first(indices.shape.size() - 1));
  const int64_t tuples_a_batch = tuples / product(indices.shape.first(batch_axes));
  const int64_t slices_a_batch = product(x.shape.subspan(batch_axes, length));
  const int64_t run = product(x.shape.subspan(batch_axes + length));
  const int64_t bytes = run * size_of(x.dtype);
  SignalMeter meter;
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    const int64_t slice =
        tuple / tuples_a_batch * slices_a_batch + slice_of_tuple(indices, tuple, x.shape, batch_axes);
    copy_checking_signal(x.data + slice * bytes, bytes, y.data + tuple * bytes);
    meter.add(run);
  }
}

void scatter_elements(const ir::ScatterAttrs& attrs, Operands operands, const Array& y) {
  reshape(operands[0], y);
  for_each_pick(attrs.axis, y.shape, operands[1],
                [&](int64_t from, int64_t to) { update(attrs.mode, operands[2], from, y, to, 1); });
}

void scatter_nd(const ir::ScatterAttrs& attrs, Operands operands, const Array& y) {
  reshape(operands[0], y);
  const ConstArray& indices = operands[1];
  const int64_t tuples = product(indices.shape.first(indices.shape.size() - 1));
  const int64_t count = product(y.shape.subspan(indices.shape.back()));
  SignalMeter meter;
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    meter.add(count);
    update(attrs.mode, operands[2], tuple * count, y, slice_of_tuple(indices, tuple, y.shape, 0) * count,
           count);
  }
}

void iota(const Array& y) {
  auto* elements = reinterpret_cast<int64_t*>(y.data);
  for (Rows rows(y.shape, std::array{dense_layout(y.shape)}); rows.next();) {
    std::iota(elements + rows[0].start, elements + rows[0].start + rows.length(), rows[0].start);
  }
}

}  // namespace sprat::host
