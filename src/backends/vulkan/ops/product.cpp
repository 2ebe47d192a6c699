#include "backends/vulkan/ops/product.h"

#include <algorithm>
#include <bit>

namespace sprat::vulkan {
namespace {

constexpr int64_t kColumnAxis = 2 * kOuterAxes;
constexpr int64_t kDepthAxisOfB = kColumnAxis - 1;
// A workgroup's tiles are at most so many across, which makes its block about square.
constexpr uint64_t kWidestBlock = 8;
// A shallower part of a product would spend its time on the partial sums.
constexpr int64_t kShallowestPart = 256;
constexpr int64_t kMostPartsToFillGpu = 8;

struct Tile {
  int64_t rows;
  int64_t quads;
};

// The invocations that hide a device's latency. These are estimates, not measured on a GPU.
int64_t invocations_to_fill(const Traits& traits) {
  if (traits.kind == AdapterKind::software) return kUsualGroupSize;
  return traits.kind == AdapterKind::discrete ? 16384 : 2048;
}

// The largest that still fills the device. Phones have too few registers for the first.
Tile tile_for(const Traits& traits, int64_t batch, int64_t rows, int64_t columns) {
  const bool has_registers = traits.kind == AdapterKind::discrete || traits.kind == AdapterKind::software;
  for (const Tile tile : {Tile{8, 2}, Tile{4, 2}, Tile{4, 1}}) {
    const int64_t invocations = batch * divide_up(rows, tile.rows) * divide_up(columns, 4 * tile.quads);
    if ((tile.rows < 8 || has_registers) && rows >= tile.rows && columns > 4 * (tile.quads - 1) &&
        invocations >= invocations_to_fill(traits))
      return tile;
  }
  return {1, 1};
}

Ints strides_of_rows(const View& view) {
  Ints strides(kOuterAxes);
  for (int64_t i = 0; i < kOuterAxes; ++i)
    strides[i] = view.size() > 0 && view.shape[kOuterAxes + i] > 1 ? view.strides[kOuterAxes + i] : 0;
  return strides;
}

void launch_product(Binder& binder, const Product& whole, const Piece& piece, Views operands,
                    const Window& window, int64_t work) {
  const std::span row_shape = std::span(piece.size).subspan(kOuterAxes, kOuterAxes);
  const int64_t batch = product(std::span(piece.size).first(kOuterAxes));
  const int64_t rows = product(row_shape);
  const int64_t columns = piece.size.back();
  const int64_t depth = operands[kA].shape.back();
  const Tile tile = tile_for(binder.traits(), batch, rows, columns);
  const int64_t tiles_down = divide_up(rows, tile.rows);
  const int64_t tiles_across = divide_up(columns, 4 * tile.quads);
  const auto power_above = [](int64_t count, uint64_t most) {
    return static_cast<int64_t>(std::min(std::bit_ceil(static_cast<uint64_t>(count)), most));
  };
  const int64_t width = std::max(power_above(tiles_across, kWidestBlock),
                                 kUsualGroupSize / power_above(tiles_down, kUsualGroupSize));
  const int64_t across = divide_up(tiles_across, width);
  const int64_t down = divide_up(tiles_down, kUsualGroupSize / width);

  Launch launch = {.shader = whole.is_integer() ? Shader::product_integer : Shader::product,
                   .name = whole.name,
                   .shape = {piece.size[0], piece.size[1], piece.size[2], piece.size[3], columns},
                   .ragged = 1U << kA | 1U << kB,
                   .invocations = batch * down * across * kUsualGroupSize,
                   .work = rows * work};
  whole.epilogue.write(launch);
  launch.constants.insert(
      launch.constants.end(),
      {static_cast<uint32_t>(tile.rows), static_cast<uint32_t>(tile.quads), whole.window.has_value(),
       whole.window && window.reads_padding(piece, kOuterAxes + 1),
       depth % 4 != 0 || !is_aligned(operands[kA], true)});
  window.write(launch.words);
  launch.words.integers(row_shape);
  for (const ProductSlot slot : {kA, kResidual, kResult})
    launch.words.integers(strides_of_rows(operands[slot]));
  const View& b = whole.operands[kB];
  const int64_t depth_step = whole.window ? round_up(b.shape.back(), 4) : b.strides[kDepthAxisOfB];
  launch.words.integer(rows)
      .integer(depth)
      .integer(depth_step)
      .integer(whole.window ? depth * depth_step : 0);
  launch.words.integer(std::countr_zero(static_cast<uint64_t>(width))).integer(across).integer(down);
  launch.operands = std::move(operands);
  binder.emit(std::move(launch));
}

// Its depth is short enough for one invocation, and one matrix of `b` fits a binding.
void emit_shallow(Binder& binder, Product whole) {
  View& b = whole.operands[kB];
  const bool is_usable =
      !binder.is_constant(b) && is_aligned(b, whole.b_is_packed) && fits(binder.traits(), b) && !whole.window;
  if (!is_usable) b = packed_in_quads(binder, b, kOuterAxes);

  Window part;
  const auto cut = [&](const Piece& piece) {
    Views views = whole.operands;
    for (size_t slot = 0; slot < views.size(); ++slot) {
      const int64_t axes = slot == kB                   ? kOuterAxes
                           : slot == kA && whole.window ? kOuterAxes + 1
                                                        : kColumnAxis;
      views[slot] = cut_view(std::move(views[slot]), piece, axes, slot != kA);
    }
    if (whole.window) part = whole.window->cut(piece, kOuterAxes + 1, views[kA]);
    return views;
  };
  const int64_t work =
      kWorkOfAMove + 2 * whole.operands[kA].shape.back() * (whole.window ? whole.window->taps() : 1);
  for_each_piece(binder.traits(), whole.operands[kResult].shape, work, cut,
                 [&](const Piece& piece, const Views& /*tried*/) {
                   Views views = cut(piece);
                   launch_product(binder, whole, piece, std::move(views), part, work);
                 });
}

int64_t depth_of_a_part(const Traits& traits, const Product& whole) {
  const View& a = whole.operands[kA];
  const int64_t depth = a.shape.back();
  const int64_t taps = whole.window ? whole.window->taps() : 1;
  const int64_t row_bytes =
      round_up(whole.operands[kResult].shape.back(), 4) * size_of(whole.operands[kB].dtype);
  int64_t most = (kMostIterations / taps - 5) * (is_aligned(a, true) ? 4 : 1);
  most = std::min(most, span_limit(traits) / (taps * row_bytes));
  most = std::min(most,
                  span_limit(traits) / (std::max<int64_t>(std::abs(a.strides.back()), 1) * size_of(a.dtype)));
  const int64_t parts = std::clamp<int64_t>(4 * invocations_to_fill(traits) / whole.operands[kResult].size(),
                                            1, kMostPartsToFillGpu);
  most = std::min(most, std::max(round_up(divide_up(depth, parts), 4), kShallowestPart));
  return most >= depth ? depth : most >= 4 ? most / 4 * 4 : std::max<int64_t>(most, 1);
}

void emit_in_parts(Binder& binder, const Product& whole, int64_t part_depth) {
  const int64_t depth = whole.operands[kA].shape.back();
  const int64_t parts = divide_up(depth, part_depth);
  const Ints& shape = whole.operands[kResult].shape;
  // Each sum's parts are neighbours, so that a piece of the result needs only a piece of them.
  Ints all = shape;
  all.insert(all.end() - 1, parts);
  const View sums = binder.allocate(all, whole.is_integer() ? DType::i32 : DType::f32);
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t start = part * part_depth;
    const int64_t length = std::min(part_depth, depth - start);
    Product partial = whole;
    partial.epilogue = {};
    for (const ProductSlot slot : {kBias, kResidual, kScale}) partial.operands[slot] = absent(shape);
    partial.operands[kResult] = sums.sliced(kColumnAxis, part, 1).reshaped(shape).value();
    partial.operands[kA] = whole.operands[kA].sliced(kColumnAxis, start, length);
    partial.operands[kB] = whole.operands[kB].sliced(kDepthAxisOfB, start, length);
    emit_shallow(binder, std::move(partial));
  }

  Views views = whole.operands;
  views[kA] = sums;
  for (const ProductSlot slot : {kB, kAZero, kBZero}) views[slot] = absent(shape);
  for_each_dispatch(binder.traits(), views, shape, false, kWorkOfAMove * parts,
                    [&](const Ints& size, Views operands) {
                      Launch launch = {.shader = whole.is_integer() ? Shader::finish_integer : Shader::finish,
                                       .name = whole.name,
                                       .operands = std::move(operands),
                                       .shape = size};
                      whole.epilogue.write(launch);
                      launch.words.integer(parts).integer(shape.back());
                      binder.emit(std::move(launch));
                    });
}

View by_column(const View& parameter, const Ints& shape) {
  Ints row(shape.size(), 1);
  row.back() = parameter.size();
  return parameter.reshaped(row).value().broadcast(shape);
}

bool is_all_zeros(const ir::Value* value) {
  return value->constant() &&
         std::ranges::all_of(value->constant()->bytes(), [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

Epilogue::Epilogue(const FusedProduct& fused) : residual_is_last(fused.residual_is_last) {
  if (fused.activation) activation = code_of(*fused.activation);
  if (activation == code::kClamp) bounds = fused.activation->attrs<ir::ClampAttrs>();
  if (!fused.quantize) return;
  result_scale = static_cast<float>(fused.quantize->input(1)->constant()->number_at(0));
  result_zero = fused.quantize->input(2)->constant()->integer_at(0);
}

void Epilogue::write(Launch& launch) const {
  launch.constants = {activation, residual_is_last};
  launch.words.real(bounds.low).real(bounds.high).real(result_scale).integer(result_zero);
}

Views epilogue_operands(Binder& binder, const FusedProduct& fused, const View& result,
                        const std::function<View(const View&)>& arrange) {
  Views operands(kOperandSlots, absent(arrange(result).shape));
  operands[kResult] = arrange(result);
  if (fused.residual) operands[kResidual] = arrange(binder.view(fused.residual).broadcast(result.shape));
  for (const auto& [slot, value] : {std::pair(kBias, fused.bias),
                                    {kScale, fused.scale},
                                    {kAZero, fused.a_zero},
                                    {kBZero, fused.b_zero}}) {
    if (value && !(slot >= kAZero && is_all_zeros(value)))
      operands[slot] = by_column(binder.view(value), operands[kResult].shape);
  }
  return operands;
}

View packed_in_quads(Binder& binder, const View& view, int64_t batch_axes) {
  if (view.size() == 0) return view;
  View distinct = view;
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    if (view.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  Ints room = distinct.shape;
  room.back() = round_up(room.back(), 4);
  if (binder.is_constant(view)) {
    const DType dtype = view.dtype == DType::f32 && binder.prefers_halves() ? DType::f16 : view.dtype;
    return binder.as_weight(distinct, backend::dense_strides(room), dtype, product(room))
        .broadcast(view.shape);
  }
  const View copy = binder.allocate(room, view.dtype).sliced(view.rank() - 1, 0, view.shape.back());
  emit_copy(binder, distinct, copy);
  return copy.broadcast(view.shape);
}

void emit_product(Binder& binder, const Product& whole) {
  // A matrix beyond the range of a binding goes in slabs of columns, if those are not too thin.
  constexpr int64_t kThinnestSlab = 64;
  const View& b = whole.operands[kB];
  const int64_t columns = b.shape.back();
  const int64_t column_bytes = product(std::span(b.shape).subspan(kOuterAxes, kOuterAxes)) * size_of(b.dtype);
  const int64_t slab =
      std::max(span_limit(binder.traits()) / std::max<int64_t>(column_bytes, 1) / 4 * 4, kThinnestSlab);
  for (int64_t start = 0; start < columns; start += slab) {
    Product part = whole;
    for (size_t slot = 0; slot < kOperandSlots; ++slot) {
      if (slot != kA)
        part.operands[slot] =
            whole.operands[slot].sliced(kColumnAxis, start, std::min(slab, columns - start));
    }
    const int64_t part_depth = depth_of_a_part(binder.traits(), part);
    part_depth < b.shape[kDepthAxisOfB] ? emit_in_parts(binder, part, part_depth)
                                        : emit_shallow(binder, std::move(part));
  }
}

}  // namespace sprat::vulkan
