#include <algorithm>

#include "backends/vulkan/ops/product.h"

namespace sprat::vulkan {
namespace {

// Each element of `a` is read once for so many columns or more, which repays a copy that makes it quads.
constexpr int64_t kColumnsThatRepayACopy = 32;

// Whether the kernel can subtract it: it is one number, or varies only along that axis.
bool is_vector_along(const View& zero_point, int64_t axis) {
  return zero_point.size() == 1 || (axis >= 0 && zero_point.size() == zero_point.shape[axis]);
}

}  // namespace

void emit_matmul(Binder& binder, Product matmul) {
  Views& views = matmul.operands;
  const Ints shape = views[kResult].shape;
  const int64_t leading = std::ssize(shape) - 1;
  if (views[kA].strides.back() != 1 && views[kA].shape.back() % 4 == 0 &&
      shape.back() >= kColumnsThatRepayACopy)
    views[kA] = dense_copy(binder, views[kA]);
  views[kA] = views[kA].stacked_as(shape);
  View& b = views[kB] = views[kB].stacked_as(shape);
  b.shape.insert(b.shape.end() - 2, shape[leading - 1]);
  b.strides.insert(b.strides.end() - 2, 0);

  // The axes along which `b` stays the same are all rows.
  Ints order;
  for (int64_t axis = 0; axis < leading; ++axis) order.push_back(axis);
  const auto changes_b = [&](int64_t axis) { return shape[axis] > 1 && b.strides[axis] != 0; };
  const int64_t batch_axes = std::stable_partition(order.begin(), order.end(), changes_b) - order.begin();
  for (View& view : views) {
    Ints whole = order;
    while (std::ssize(whole) < view.rank()) whole.push_back(std::ssize(whole));
    view = view.transposed(whole);
  }
  with_four_axes(views, 0, batch_axes, [&](Views batched) {
    with_four_axes(std::move(batched), kOuterAxes, leading - batch_axes, [&](Views merged) {
      View& matrix = merged[kB];
      matrix.shape.erase(matrix.shape.begin() + kOuterAxes);
      matrix.strides.erase(matrix.strides.begin() + kOuterAxes);
      std::fill_n(matrix.shape.begin() + kOuterAxes, kSpatialAxes, 1);
      emit_product(binder,
                   {matmul.name, std::move(merged), matmul.epilogue, std::nullopt, matmul.b_is_packed});
    });
  });
}

View bind_matmul(Binder& binder, const FusedProduct& given, const ir::Value* value) {
  FusedProduct fused = given;
  const bool transposed = fused.head->attrs<ir::MatMulAttrs>().transpose_b;
  View a = binder.view(fused.a);
  View b = binder.view(fused.b);
  if (fused.a_zero && !is_vector_along(binder.view(fused.a_zero), -1))
    a = centred(binder, a, binder.view(std::exchange(fused.a_zero, nullptr)));
  if (fused.b_zero && !is_vector_along(binder.view(fused.b_zero), b.rank() - (transposed ? 2 : 1)))
    b = centred(binder, b, binder.view(std::exchange(fused.b_zero, nullptr)));

  View result = binder.allocate(binder.shape(value), binder.storage_for(value));
  Views operands = epilogue_operands(binder, fused, result, [](const View& view) { return view; });
  operands[kA] = a;
  operands[kB] = transposed ? b.with_last_two_swapped() : b;
  emit_matmul(binder, {given.a_zero ? "integer_matmul" : "matmul", std::move(operands), Epilogue(fused)});
  return result;
}

}  // namespace sprat::vulkan
