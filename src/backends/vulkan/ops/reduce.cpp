// Reductions and running sums. A long row is cut into chunks, whose totals are a shorter row: that keeps a
// GPU busy, and the rounding small.
#include <algorithm>
#include <limits>

#include "backends/vulkan/ops/rows.h"

namespace sprat::vulkan {
namespace {

using ir::ReduceKind;

// For a workgroup, and for one invocation.
constexpr int64_t kSharedChunk = 16384;
constexpr int64_t kLoneChunk = 128;

uint32_t operation_of(ReduceKind kind) {
  if (kind == ReduceKind::min) return code::kMin;
  if (kind == ReduceKind::max) return code::kMax;
  return kind == ReduceKind::product ? code::kMul : code::kAdd;
}

uint64_t identity_of(uint32_t operation, DType dtype) {
  if (operation != code::kMin && operation != code::kMax) return operation == code::kMul ? 1 : 0;
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> uint64_t {
    if constexpr (std::is_integral_v<T>) {
      return operation == code::kMin ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    } else {
      internal_error("floats are reduced by rows.comp");
    }
  });
}

DType type_of_totals(DType dtype) {
  return is_float(dtype) ? DType::f32 : dtype == DType::u64 ? DType::u64 : DType::i64;
}

// Each row's whole chunks as rows of their own, and then what is left of it. `totals` has one for each chunk.
void for_chunks_and_rest(const Views& rows, const View& totals, int64_t chunk,
                         const std::function<void(Views, View)>& visit) {
  const int64_t last = totals.rank() - 1;
  const int64_t length = rows[0].shape.back();
  const auto as_chunks = [&](const View& view, int64_t first, int64_t count, int64_t size) {
    View chunks = view.sliced(last, first, count);
    chunks.shape.push_back(size);
    chunks.strides.push_back(view.strides.back());
    chunks.strides[last] *= size;
    return chunks;
  };
  const auto visit_run = [&](int64_t first, int64_t count, int64_t size) {
    Views pieces;
    for (const View& view : rows) pieces.push_back(as_chunks(view, first * chunk, count, size));
    visit(std::move(pieces), as_chunks(totals, first, count, 1));
  };
  visit_run(0, length / chunk, chunk);
  if (length % chunk > 0) visit_run(length / chunk, 1, length % chunk);
}

View allocate_totals(Binder& binder, const View& x, int64_t chunk) {
  Ints shape = x.shape;
  shape.back() = divide_up(shape.back(), chunk);
  return binder.allocate(shape, type_of_totals(x.dtype));
}

void emit_walk(Binder& binder, std::string_view name, const Views& views,
               const std::vector<uint32_t>& constants, const Words& words) {
  for_each_dispatch(binder.traits(), views, views[1].shape, true, kWorkOfAMove,
                    [&](const Ints& size, Views operands) {
                      binder.emit({.shader = Shader::scan,
                                   .name = name,
                                   .operands = std::move(operands),
                                   .shape = size,
                                   .invocations = product(std::span(size).first(kOuterAxes)),
                                   .constants = constants,
                                   .words = words});
                    });
}

// The result has one column. A mean has a `divisor`.
void emit_reduction(Binder& binder, const View& x, const View& result, uint32_t operation,
                    std::optional<int64_t> divisor = {}) {
  const int64_t chunk =
      is_float(x.dtype) ? std::min(kSharedChunk, span_limit(binder.traits()) / 16 * 4) : kLoneChunk;
  if (x.shape.back() > chunk) {
    const View totals = allocate_totals(binder, x, chunk);
    for_chunks_and_rest({x}, totals, chunk, [&](const Views& chunks, const View& own) {
      emit_reduction(binder, chunks[0], own, operation);
    });
    emit_reduction(binder, totals, result, operation, divisor);
  } else if (is_float(x.dtype)) {
    const auto factor = static_cast<float>(1 / static_cast<double>(divisor.value_or(1)));
    emit_rows(binder, {.name = "reduce", .operation = operation, .number = factor, .operands = {result, x}});
  } else {
    emit_walk(binder, "reduce", {result, x}, {divisor ? code::kDiv : operation},
              Words().wide(identity_of(operation, x.dtype)).wide(divisor.value_or(1)));
  }
}

void emit_running_sum(Binder& binder, const View& x, const View& result, bool exclusive) {
  const auto walk = [&](const Views& views) {
    emit_walk(binder, "cumsum", views, {code::kAdd, true, exclusive}, {});
  };
  if (x.shape.back() <= kLoneChunk) return walk({result, x});
  const View totals = allocate_totals(binder, x, kLoneChunk);
  for_chunks_and_rest({x}, totals, kLoneChunk, [&](const Views& chunks, const View& own) {
    emit_reduction(binder, chunks[0], own, code::kAdd);
  });
  const View carries = binder.allocate(totals.shape, totals.dtype);
  emit_running_sum(binder, totals, carries, true);
  for_chunks_and_rest({result, x}, carries, kLoneChunk, [&](const Views& chunks, const View& own) {
    walk({chunks[0], chunks[1], own});
  });
}

}  // namespace

View bind_reduce(Binder& binder, const ir::Node& node, const Ints& shape) {
  const auto& [kind, axes] = node.attrs<ir::ReduceAttrs>();
  const View x = binder.view(node.input(0));
  const View rows = RowsAlong(x.shape, axes).rows_of(binder, x);
  Ints column = rows.shape;
  column.back() = 1;
  const View result = binder.allocate(column, node.output()->dtype());
  emit_reduction(binder, rows, result, operation_of(kind),
                 kind == ReduceKind::mean ? std::optional(rows.shape.back()) : std::nullopt);
  return result.reshaped(shape).value();
}

View bind_cumsum(Binder& binder, const ir::Node& node) {
  const auto& attrs = node.attrs<ir::CumsumAttrs>();
  const View x = binder.view(node.input(0));
  const RowsAlong along(x.shape, {attrs.axis});
  View result = along.allocate(binder, node.output()->dtype());
  const auto in_order = [&](const View& view) {
    const View rows = along.rows_of(binder, view);
    return attrs.reverse ? rows.sliced(rows.rank() - 1, rows.shape.back() - 1, rows.shape.back(), -1) : rows;
  };
  emit_running_sum(binder, in_order(x), in_order(result), attrs.exclusive);
  return result;
}

}  // namespace sprat::vulkan
