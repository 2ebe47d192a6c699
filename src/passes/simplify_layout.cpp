#include "passes/simplify_layout.h"

#include <algorithm>
#include <span>

#include "passes/axis_map.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// What lies further back has been shortened already, to three nodes if it could be.
constexpr size_t kMaxChain = 5;
/// Two linear layers with their biases and activations.
constexpr size_t kMaxFlattenedNodes = 8;

/// One plan for all of `chain`, if that is an improvement. The chain runs backwards: its first node is the
/// one to replace.
Value* replan(Builder& builder, std::span<Node* const> chain) {
  Value* source = chain.back()->input(0);
  AxisMap map(source->shape());
  int64_t highest_rank = source->rank();
  for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
    if (!map.apply(**node)) return nullptr;
    highest_rank = std::max(highest_rank, (*node)->output()->rank());
  }
  const LayoutPlan plan = map.plan();
  if (std::ssize(plan.perm) > highest_rank) return nullptr;
  const size_t transposes = map.moves_data() ? 1 : 0;
  const size_t steps = transposes + (plan.before != source->shape() ? 1 : 0) +
                       (permute(plan.before, plan.perm) != plan.after ? 1 : 0);

  // A node that others read stays, and so does all before it.
  size_t removed = 1;
  while (removed < chain.size() && chain[removed]->output()->only_user() != nullptr) ++removed;
  const auto removed_transposes = static_cast<size_t>(std::ranges::count_if(
      chain.first(removed), [](const Node* node) { return node->op() == Op::transpose; }));
  const bool is_shorter = steps < chain.size() && steps <= removed && transposes <= removed_transposes;
  if (!is_shorter && transposes >= removed_transposes) return nullptr;

  for (const Node* node : chain.subspan(1)) builder.absorb(node);
  return builder.reshape(builder.transpose(builder.reshape(source, plan.before), plan.perm), plan.after);
}

Value* shorten_chain(Builder& builder, Node* last) {
  std::vector<Node*> chain;
  for (Node* node = last; is_layout(node) && chain.size() < kMaxChain; node = node->input(0)->producer()) {
    chain.push_back(node);
  }
  for (; !chain.empty(); chain.pop_back()) {
    if (Value* result = replan(builder, chain)) return result;
  }
  return nullptr;
}

/// The operand that carries the rows, if the node treats each row alone and all rows alike.
Value* rows_operand(const Node* node) {
  if (node->op() == Op::matmul) return node->input(1)->rank() == 2 ? node->input(0) : nullptr;
  if (!is_elementwise(node->op()) || node->op() == Op::fence) return nullptr;
  Value* rows = nullptr;
  for (Value* operand : node->inputs()) {
    const Tensor* constant = operand->constant();
    if (constant != nullptr &&
        (operand->rank() == 0 || (constant->size() > 0 && constant->size() == constant->shape().back())))
      continue;
    if (rows != nullptr || operand->shape() != node->output()->shape()) return nullptr;
    rows = operand;
  }
  return rows;
}

/// The node once more, on other rows.
Value* with_rows(Builder& builder, const Node* node, Value* rows) {
  std::vector<Value*> operands(node->inputs().begin(), node->inputs().end());
  *std::ranges::find(operands, rows_operand(node)) = rows;
  for (Value*& operand : operands) {
    if (operand == rows || node->op() == Op::matmul || operand->rank() == 0) continue;
    Shape row(rows->rank(), 1);
    row.back() = operand->shape().back();
    operand = builder.reshape(operand, row);
  }
  Value* result = builder.add(node->op(), operands, node->attributes());
  result->producer()->origin = node->origin;
  return result;
}

/// Exporters flatten the operand of a linear layer to a matrix and reshape its result, which parts the
/// product from the activation and the residual behind it. This does the layer in the final shape, unless
/// that is one of high rank on the way to a transpose.
Value* unflatten_product(Builder& builder, const Node* reshape) {
  const Shape& shape = reshape->output()->shape();
  Value* x = reshape->input(0);
  if (x->rank() < 2 || std::ssize(shape) < x->rank() || (x->rank() > 2 && std::ssize(shape) > x->rank())) {
    return nullptr;
  }
  // Rows without elements would not tie the number of rows to the new shape.
  if (shape.back() != x->shape().back() || !provably_at_most(1, shape.back())) return nullptr;

  std::vector<const Node*> layer;
  for (; made_by(x, Op::reshape) == nullptr; x = rows_operand(layer.back())) {
    const Node* node = x->producer();
    if (node == nullptr || x->only_user() == nullptr || layer.size() == kMaxFlattenedNodes ||
        rows_operand(node) == nullptr) {
      return nullptr;
    }
    layer.push_back(node);
  }
  if (std::ranges::none_of(layer, [](const Node* node) { return node->op() == Op::matmul; })) return nullptr;

  Shape unflattened = shape;
  unflattened.back() = x->shape().back();
  builder.absorb(x->producer());
  x = builder.reshape(x->producer()->input(0), unflattened);
  for (auto node = layer.rbegin(); node != layer.rend(); ++node) x = with_rows(builder, *node, x);
  x->producer()->origin = x->producer()->origin.merged(builder.origin());
  return x;
}

/// Puts an activation right behind its convolution, where a back end can fuse the two.
Value* lift_activation(Builder& builder, const Node* activation) {
  const Node* view = activation->input(0)->producer();
  if (!is_layout(view) || view->output()->only_user() == nullptr ||
      !made_for_one_by(view->input(0), Op::conv)) {
    return nullptr;
  }
  Value* activated = builder.add(activation->op(), {view->input(0)}, activation->attributes());
  Value* result = builder.add(view->op(), {activated}, view->attributes());
  result->producer()->origin = view->origin;
  return result;
}

Value* absorb_transpose(Builder& builder, const Node* matmul) {
  const Node* transpose = made_by(matmul->input(1), Op::transpose);
  if (transpose == nullptr || !swaps_last_two(transpose->attrs<TransposeAttrs>().perm)) return nullptr;
  builder.absorb(transpose);
  return builder.add(
      Op::matmul, {matmul->input(0), transpose->input(0)},
      MatMulAttrs{!matmul->attrs<MatMulAttrs>().transpose_b, matmul->attrs<MatMulAttrs>().rounding});
}

Value* gather_to_slice(Builder& builder, const Node* gather) {
  Value* x = gather->input(0);
  const Tensor* indices = gather->input(1)->constant();
  if (indices == nullptr || indices->size() == 0) return nullptr;
  const int64_t axis = gather->attrs<AxisAttrs>().axis;
  const Dim& size = x->shape()[axis];
  // An index that is out of range is left for the gather to report.
  const int64_t limit = size.is_constant() ? size.value() : INT32_MAX;
  const int64_t first = indices->integer_at(0);
  int64_t step = 1;
  for (int64_t position = 0; position < indices->size(); ++position) {
    const int64_t index = indices->integer_at(position);
    if (index < -limit || index >= limit || (index < 0) != (first < 0)) return nullptr;
    if (position == 1) step = index - first;
    if (step == 0 || index != first + position * step) return nullptr;
  }
  Value* slice = builder.slice(x, axis, first < 0 ? size + first : Dim(first), indices->size(), step);
  return builder.reshape(slice, gather->output()->shape());
}

}  // namespace

bool simplify_layout(Graph& graph) {
  return replace_nodes(graph, [](Builder& builder, Node* node) -> Value* {
    switch (node->op()) {
      case Op::reshape:
        if (Value* product = unflatten_product(builder, node)) return product;
        return shorten_chain(builder, node);
      case Op::transpose: return shorten_chain(builder, node);
      case Op::matmul: return absorb_transpose(builder, node);
      case Op::gather: return gather_to_slice(builder, node);
      case Op::clamp:
      case Op::gelu:
      case Op::silu:
      case Op::hard_swish: return lift_activation(builder, node);
      default: return nullptr;
    }
  });
}

}  // namespace sprat::passes
