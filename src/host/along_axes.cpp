#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "host/primitives.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

using ir::ReduceKind;

// Calls `visit(number, offset)` for each position of `shape`, in row-major order.
template <class Visit>
void for_each_offset(Sizes shape, const Layout& layout, const Visit& visit) {
  int64_t number = 0;
  for (Rows rows(shape, {&layout, 1}); rows.next();) {
    for (int64_t i = 0; i < rows.length(); ++i) visit(number++, rows[0].at(i));
  }
}

template <class Wide>
Wide identity_of(ReduceKind kind, DType dtype) {
  if (kind == ReduceKind::min) return greatest_of<Wide>(dtype);
  if (kind == ReduceKind::max) return least_of<Wide>(dtype);
  return kind == ReduceKind::product ? 1 : 0;
}

template <class Wide>
Wide combine(ReduceKind kind, Wide a, Wide b) {
  if (kind == ReduceKind::min) return lesser(a, b);
  if (kind == ReduceKind::max) return greater(a, b);
  return kind == ReduceKind::product ? times(a, b) : plus(a, b);
}

template <class Wide>
void reduce_as(const ir::ReduceAttrs& attrs, const ConstArray& x, const Array& y) {
  PerAxis reduced;
  reduced.fill(1);
  for (const int64_t axis : attrs.axes) reduced[axis] = x.shape[axis];
  const Layout layout = dense_layout(x.shape);
  const auto identity = identity_of<Wide>(attrs.kind, x.dtype);
  Rows rows(reduced, {&layout, 1}, kBlock);
  std::array<Wide, kBlock> block;
  for_each_offset(y.shape, layout, [&](int64_t to, int64_t from) {
    Wide result = identity;
    int64_t count = 0;
    while (rows.next()) {
      load(x, {from + rows[0].start, rows[0].stride}, rows.length(), block.data());
      for (int64_t i = 0; i < rows.length(); ++i) result = combine(attrs.kind, result, block[i]);
      count += rows.length();
    }
    if (attrs.kind == ReduceKind::mean && (count > 0 || is_float(x.dtype)))
      result /= static_cast<Wide>(count);
    store(y, {to}, 1, &result);
  });
}

// NaN counts as both the largest and the smallest, as in NumPy.
template <class Wide>
bool beats(const ir::ArgReduceAttrs& attrs, Wide value, Wide best) {
  if (value == best || (std::isnan(value) && std::isnan(best))) return attrs.last_of_equals;
  return std::isnan(value) || (attrs.smallest ? value < best : value > best);
}

template <class Wide>
void arg_reduce_as(const ir::ArgReduceAttrs& attrs, const ConstArray& x, const Array& y) {
  const int64_t size = x.shape[attrs.axis];
  const Layout layout = dense_layout(x.shape);
  std::array<Wide, kBlock> block;
  SignalMeter meter;
  for_each_offset(y.shape, layout, [&](int64_t to, int64_t from) {
    const Row row = {from, layout.strides[attrs.axis]};
    Wide best = 0;
    int64_t best_index = 0;
    for (int64_t i = 0; i < size; ++i) {
      meter.add();
      if (i % kBlock == 0) load(x, row.from(i), std::min(kBlock, size - i), block.data());
      if (i > 0 && !beats(attrs, block[i % kBlock], best)) continue;
      best = block[i % kBlock];
      best_index = i;
    }
    store(y, {to}, 1, &best_index);
  });
}

template <class Wide>
void cumsum_as(const ir::CumsumAttrs& attrs, const ConstArray& x, const Array& y) {
  PerAxis others{};
  std::copy(x.shape.begin(), x.shape.end(), others.begin());
  const int64_t size = std::exchange(others[attrs.axis], 1);
  const Layout layout = dense_layout(x.shape);
  std::array<Wide, kBlock> block;
  SignalMeter meter;
  for_each_offset({others.data(), x.shape.size()}, layout, [&](int64_t, int64_t start) {
    Row row = {start, layout.strides[attrs.axis]};
    if (attrs.reverse) row = {row.at(size - 1), -row.stride};
    Wide sum = 0;
    for (int64_t first = 0; first < size; first += kBlock) {
      const int64_t count = std::min(kBlock, size - first);
      meter.add(count);
      load(x, row.from(first), count, block.data());
      for (int64_t i = 0; i < count; ++i) {
        const Wide before = std::exchange(sum, plus(sum, block[i]));
        block[i] = attrs.exclusive ? before : sum;
      }
      store(y, row.from(first), count, block.data());
    }
  });
}

// The same sums as `dot` gives for `count` neighbouring columns. It reads `b` along its rows, which for large
// weights is several times quicker.
void sum_columns(const float* a, const float* b, int64_t b_stride, int64_t depth, int64_t count,
                 double* sums) {
  constexpr int64_t kLanes = 8;  // A fixed count, which compilers vectorise.
  std::fill_n(sums, count, 0);
  SignalMeter meter;
  for (int64_t k = 0; k < depth; ++k, b += b_stride) {
    meter.add(count);
    const double factor = a[k];
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) sums[i + lane] += factor * b[i + lane];
    }
    for (; i < count; ++i) sums[i] += factor * b[i];
  }
}

template <class Wide>
void matmul_as(const ir::MatMulAttrs& attrs, const ConstArray& a, const ConstArray& b, const Array& y) {
  // Seen from the result, each operand is a tensor of rows: one for each element, along the summed axis.
  const size_t last = y.shape.size() - 1;
  Layout in_a = dense_layout(a.shape);
  const int64_t a_stride = std::exchange(in_a.strides[last], 0);
  Layout in_b = dense_layout(b.shape);
  const size_t b_last = b.shape.size() - 1;
  const int64_t b_stride = in_b.strides[attrs.transpose_b ? b_last : b_last - 1];
  const int64_t column_stride = in_b.strides[attrs.transpose_b ? b_last - 1 : b_last];
  in_b.strides[b_last - 1] = in_b.strides[b_last] = 0;
  in_b.strides[last] = column_stride;

  const Dot<Wide> dot = dot_for<Wide>(a.dtype);
  const int64_t depth = a.shape[last];
  std::array<Wide, kBlock> sums;
  SignalMeter meter;
  for (Rows rows(y.shape, std::array{dense_layout(y.shape), in_a, in_b}, kBlock); rows.next();) {
    const Row left = rows[1];
    const Row right = rows[2];
    if constexpr (std::is_same_v<Wide, double>) {
      if (a.dtype == DType::f32 && left.stride == 0 && right.stride == 1 && depth > 1) {
        meter.add(depth * rows.length());
        sum_columns(reinterpret_cast<const float*>(a.data) + left.start,
                    reinterpret_cast<const float*>(b.data) + right.start, b_stride, depth, rows.length(),
                    sums.data());
        store(y, rows[0], rows.length(), sums.data());
        continue;
      }
    }
    for (int64_t i = 0; i < rows.length(); ++i) {
      meter.add(depth);
      sums[i] = dot(a.data, {left.at(i), a_stride}, b.data, {right.at(i), b_stride}, depth);
    }
    store(y, rows[0], rows.length(), sums.data());
  }
}

}  // namespace

void reduce(const ir::ReduceAttrs& attrs, const ConstArray& x, const Array& y) {
  visit_wide(x.dtype, [&]<class Wide>(Wide) { reduce_as<Wide>(attrs, x, y); });
}

void arg_reduce(const ir::ArgReduceAttrs& attrs, const ConstArray& x, const Array& y) {
  if (x.shape[attrs.axis] == 0) {
    fail(ErrorCode::invalid_input, "axis ", attrs.axis, " is empty, so it has no ",
         attrs.smallest ? "smallest" : "largest", " element");
  }
  visit_wide(x.dtype, [&]<class Wide>(Wide) { arg_reduce_as<Wide>(attrs, x, y); });
}

void cumsum(const ir::CumsumAttrs& attrs, const ConstArray& x, const Array& y) {
  visit_wide(x.dtype, [&]<class Wide>(Wide) { cumsum_as<Wide>(attrs, x, y); });
}

void matmul(const ir::MatMulAttrs& attrs, const ConstArray& a, const ConstArray& b, const Array& y) {
  visit_wide(a.dtype, [&]<class Wide>(Wide) { matmul_as<Wide>(attrs, a, b, y); });
}

}  // namespace sprat::host
