#include "passes/block_weights.h"

#include <algorithm>

#include "host/evaluate.h"
#include "passes/match.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

// Weights that are dequantised to 16 bits and then widened lose nothing by skipping that rounding.
const Value* before_round_trip(const Value* weights) {
  const Node* widen = made_by(weights, Op::cast);
  const Node* narrow = widen ? made_by(widen->input(0), Op::cast) : nullptr;
  return narrow && is_float(narrow->output()->dtype()) ? narrow->input(0) : weights;
}

// Whether it only cuts off the end of one axis, as behind a last block that was padded.
bool cuts_end_of(const Node* slice, int64_t axis) {
  const auto& [starts, sizes, steps] = slice->attrs<SliceAttrs>();
  return starts == Shape{0, 0} && steps == Ints{1, 1} && is_static(sizes) &&
         sizes[1 - axis] == slice->input(0)->shape()[1 - axis];
}

// A parameter of a dequantise of rank 2 or 3, as a whole table; nothing if it varies within a block.
std::optional<Tensor> as_table(const Tensor& parameter, const Ints& table, int64_t size_axis) {
  Ints shape = parameter.size() == 1 ? Ints{1, 1, 1} : parameter.shape();
  if (shape.size() == 2) shape.insert(shape.begin() + size_axis - 1, 1);
  if (shape[size_axis] != 1) return std::nullopt;
  if (shape == table) return parameter.reshaped(table);
  return host::fold(Op::broadcast, ShapeAttrs{to_shape(table)}, std::vector{parameter.reshaped(shape)},
                    {parameter.dtype(), to_shape(table)});
}

Value* with_weights_in_blocks(Builder& b, Node* node) {
  if (node->op() != Op::matmul || node->output()->dtype() != DType::f32 || node->input(1)->rank() != 2)
    return nullptr;
  const int64_t depth_axis = node->attrs<MatMulAttrs>().transpose_b ? 1 : 0;
  const Value* matrix = before_round_trip(node->input(1));
  const Node* slice = made_by(matrix, Op::slice);
  if (slice != nullptr && !cuts_end_of(slice, depth_axis)) return nullptr;
  if (slice != nullptr) matrix = slice->input(0);
  const Node* reshape = made_by(matrix, Op::reshape);
  const Node* dequantize = dequantize_of_weights(reshape ? before_round_trip(reshape->input(0)) : matrix);
  if (dequantize == nullptr || dequantize->output()->dtype() != DType::f32 || !is_static(matrix->shape()))
    return nullptr;

  Value* integers = dequantize->input(0);
  if (element_count(integers->shape()) == 0) return nullptr;
  Ints shape = to_ints(integers->shape());
  if (shape.size() == 2) shape.insert(shape.begin() + depth_axis, 1);
  const int64_t size_axis = depth_axis + 1;
  if (shape.size() != 3 || shape[size_axis] % kBlockSizeUnit != 0 ||
      shape[depth_axis == 1 ? 0 : 2] != matrix->shape()[1 - depth_axis])
    return nullptr;
  Ints table = shape;
  table[size_axis] = 1;
  const Tensor& given = *dequantize->input(2)->constant();
  const std::optional<Tensor> scales = as_table(*dequantize->input(1)->constant(), table, size_axis);
  const std::optional<Tensor> zero_points = is_filled_with(dequantize->input(2), given.number_at(0))
                                                ? Tensor::scalar(given.dtype(), given.number_at(0))
                                                : as_table(given, table, size_axis);
  if (!scales || !zero_points) return nullptr;

  Value* x = node->input(0);
  if (slice != nullptr) {
    PadAttrs amounts = {.before = Shape(x->rank(), 0), .after = Shape(x->rank(), 0)};
    amounts.after.back() = matrix->shape()[depth_axis] - slice->output()->shape()[depth_axis];
    x = b.add(Op::pad, {x, b.scalar(DType::f32, 0)}, std::move(amounts));
  }
  b.absorb(dequantize);
  Value* weights = b.add(
      Op::dequantize, {b.reshape(integers, to_shape(shape)), b.constant(*scales), b.constant(*zero_points)});
  return b.add(Op::matmul, {x, b.reshape(weights, matrix->shape())}, node->attributes());
}

}  // namespace

bool spell_weights_in_blocks(Graph& graph) { return replace_nodes(graph, with_weights_in_blocks); }

}  // namespace sprat::passes
