// Two products with a softmax between them, which also scales and masks. Queries go in blocks, so memory
// grows linearly with length. One fused kernel would need more registers or shared memory than phones have.
#include <algorithm>

#include "backends/vulkan/ops/product.h"
#include "backends/vulkan/ops/rows.h"

namespace sprat::vulkan {
namespace {

constexpr int64_t kMostScoreBytes = 16 << 20;

// In the order of the transpose that follows, if one does, so that the heads are joined without a copy.
View allocate_result(Binder& binder, const ir::Value* value, const Ints& shape) {
  const ir::Node* user = value->only_user();
  const auto* transpose = user ? std::get_if<ir::TransposeAttrs>(&user->attributes()) : nullptr;
  if (!transpose || transpose->perm.back() != value->rank() - 1)
    return binder.allocate(shape, binder.storage_for(value));
  return binder.allocate(backend::permuted(shape, transpose->perm), binder.storage_for(value))
      .transposed(backend::inverse_permutation(transpose->perm));
}

void emit_plain_product(Binder& binder, const View& result, const View& a, const View& b) {
  Views operands(kOperandSlots, absent(result.shape));
  operands[kResult] = result;
  operands[kA] = a;
  operands[kB] = b;
  if (result.size() > 0)
    emit_matmul(binder, {.name = "attention", .operands = std::move(operands), .b_is_packed = true});
}

View in_quads(Binder& binder, const View& view) {
  return !binder.is_constant(view) && is_aligned(view) ? view
                                                       : packed_in_quads(binder, view, view.rank() - 2);
}

}  // namespace

View bind_attention(Binder& binder, const ir::Node& node, const Ints& shape) {
  const auto& attrs = node.attrs<ir::AttentionAttrs>();
  const int64_t last = std::ssize(shape) - 1;
  const View queries = binder.view(node.input(0)).stacked_as(shape);
  View keys = in_quads(binder, binder.view(node.input(1)).with_last_two_swapped()).stacked_as(shape);
  const View values = in_quads(binder, binder.view(node.input(2))).stacked_as(shape);
  const int64_t length = keys.shape.back();
  // Scores for whole quads of keys are quicker to store. Nothing uses those beyond the last key.
  keys.shape.back() = round_up(length, 4);
  Ints box = shape;
  box.back() = length;
  const View mask = node.inputs().size() > 3 ? binder.view(node.input(3)).broadcast(box) : absent(box);
  View result = allocate_result(binder, node.output(), shape);

  Traits budget = binder.traits();
  budget.max_work = std::min(kMostScoreBytes, budget.memory_cap / 8);
  box.back() = 1;
  const auto nothing_to_fit = [](const Piece&) { return Views(); };
  for_each_piece(budget, box, 4 * keys.shape.back(), nothing_to_fit,
                 [&](const Piece& piece, const Views& /*none*/) {
                   Ints block = piece.size;
                   block.back() = keys.shape.back();
                   const View scores = binder.allocate(block, DType::f32);
                   const View weights = binder.allocate(block, DType::f32).sliced(last, 0, length);
                   emit_plain_product(binder, scores, cut_view(queries, piece, last, false),
                                      cut_view(keys, piece, last - 1, false));
                   if (length > 0) {
                     emit_rows(binder, {.name = "attention",
                                        .operation = code::kExp,
                                        .variant = attrs.zero_nan_weights,
                                        .number = attrs.scale,
                                        .operands = {weights, scores.sliced(last, 0, length),
                                                     cut_view(mask, piece, last, false)},
                                        .ragged = 0b11});
                   }
                   emit_plain_product(binder, cut_view(result, piece, last, false), weights,
                                      cut_view(values, piece, last - 1, false));
                 });
  return result;
}

}  // namespace sprat::vulkan
