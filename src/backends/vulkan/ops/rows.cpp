#include "backends/vulkan/ops/rows.h"

#include <algorithm>

namespace sprat::vulkan {
namespace {

// A shorter row does not repay a workgroup's barriers.
constexpr int64_t kLongestLoneRow = 64;
// With this many, invocations that each take a strided row fill a GPU, and neighbours read neighbouring
// elements.
constexpr int64_t kManyRows = 512;
constexpr int64_t kLongestStridedRow = 1024;
constexpr int64_t kSmallTeam = 32;
constexpr int64_t kLargeTeam = 128;
constexpr int64_t kPassesOverARow = 3;

int64_t team_for(int64_t rows, const View& x) {
  const int64_t length = x.shape.back();
  if (length <= kLongestLoneRow ||
      (x.strides.back() != 1 && rows >= kManyRows && length <= kLongestStridedRow))
    return 1;
  return length <= 4 * 4 * kSmallTeam ? kSmallTeam : kLargeTeam;
}

}  // namespace

RowsAlong::RowsAlong(const Ints& shape, const Ints& axes) : shape_(shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order_.push_back(axis);
  }
  rows_shape_ = backend::permuted(shape, order_);
  rows_shape_.push_back(product(backend::permuted(shape, axes)));
  order_.insert(order_.end(), axes.begin(), axes.end());
  are_neighbours_ = axes.empty() || axes.back() - axes.front() + 1 == std::ssize(axes);
}

View RowsAlong::rows_of(Binder& binder, const View& view) const {
  const View turned = view.broadcast(shape_).transposed(order_);
  if (const std::optional<View> rows = turned.reshaped(rows_shape_)) {
    const View one = {rows->buffer, 0, rows->dtype, {rows_shape_.back()}, {rows->strides.back()}};
    if (rows->strides.back() == 1 || fits(binder.traits(), one, kOperandSlots - 1)) return *rows;
  }
  return dense_copy(binder, turned).reshaped(rows_shape_).value();
}

View RowsAlong::allocate(Binder& binder, DType dtype) const {
  if (are_neighbours_ && product(shape_) * size_of(dtype) <= span_limit(binder.traits(), kOperandSlots - 1))
    return binder.allocate(shape_, dtype);
  return binder.allocate(backend::permuted(shape_, order_), dtype)
      .transposed(backend::inverse_permutation(order_));
}

void emit_rows(Binder& binder, const RowWork& work) {
  const Ints& shape = work.operands[1].shape;
  if (kPassesOverARow * shape.back() / (4 * kLargeTeam) > kMostIterations) {
    fail(ErrorCode::unsupported, "its rows have ", shape.back(),
         " elements, too many for one workgroup; pin the node to the CPU");
  }
  for_each_dispatch(
      binder.traits(), work.operands, shape, true, kWorkOfAMove, [&](const Ints& size, Views operands) {
        const int64_t rows = product(std::span(size).first(kOuterAxes));
        const int64_t team = team_for(rows, operands[1]);
        binder.emit({.shader = team > 1 && binder.traits().has_subgroup_arithmetic ? Shader::rows_subgroups
                                                                                   : Shader::rows,
                     .name = work.name,
                     .operands = std::move(operands),
                     .shape = size,
                     .ragged = work.ragged,
                     .invocations = rows * team,
                     .group_size = team > 1 ? team : kUsualGroupSize,
                     .constants = {team > 1, work.operation, work.variant},
                     .words = Words().real(work.number)});
      });
}

View bind_softmax(Binder& binder, const ir::Node& node) {
  const auto& [axis, logarithm] = node.attrs<ir::SoftmaxAttrs>();
  const View x = binder.view(node.input(0));
  const RowsAlong along(x.shape, {axis});
  View result = along.allocate(binder, node.output()->dtype());
  emit_rows(binder, {.name = "softmax",
                     .operation = logarithm ? code::kLog : code::kExp,
                     .operands = {along.rows_of(binder, result), along.rows_of(binder, x)}});
  return result;
}

View bind_normalize(Binder& binder, const ir::Node& node) {
  const auto& [axes, epsilon, rms] = node.attrs<ir::NormalizeAttrs>();
  const RowsAlong along(binder.shape(node.output()), axes);
  View result = along.allocate(binder, binder.storage_for(node.output()));
  Views operands = {along.rows_of(binder, result)};
  for (const size_t input : {0, 2, 1}) {
    operands.push_back(input < node.inputs().size() ? along.rows_of(binder, binder.view(node.input(input)))
                                                    : absent(operands[0].shape));
  }
  emit_rows(binder, {.name = "normalize",
                     .operation = code::kSqrt,
                     .variant = rms,
                     .number = epsilon,
                     .operands = std::move(operands)});
  return result;
}

}  // namespace sprat::vulkan
