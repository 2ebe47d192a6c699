#include "passes/attention_match.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Twice what any known model does to its scores.
constexpr size_t kMaxSteps = 8;
/// Adding a score to a fill this low leaves the fill as it is, so a row that is masked whole stays uniform.
constexpr double kAbsorbingFill = -1e30;
/// Keeps the product of all factors well within the range of a float.
constexpr double kMaxFactor = 1 << 12;
/// Room for the splitting of heads and a rotary embedding.
constexpr int kMaxProjectionNodes = 24;

/// A product with a constant is a linear layer, whose weight the back end packs.
bool is_product_of_activations(const Node* node) {
  return node->op() == Op::matmul && node->input(1)->constant() == nullptr &&
         node->input(0)->rank() == node->input(1)->rank();
}

bool same_matrix_shape(const Value* a, const Value* b) {
  return a->rank() >= 2 && b->rank() >= 2 &&
         std::equal(a->shape().end() - 2, a->shape().end(), b->shape().end() - 2);
}

/// The ways in which `node` could be a step.
std::vector<ScoreStep> readings_of(const Node* node) {
  switch (node->op()) {
    case Op::reshape:
    case Op::sub: return {{node, 0}};
    case Op::add: return {{node, 0}, {node, 1}};
    case Op::select:
      if (scalar_of(node->input(2)).value_or(0) <= kAbsorbingFill) return {{node, 1}};
      if (scalar_of(node->input(1)).value_or(0) <= kAbsorbingFill) return {{node, 2}};
      return {};
    default: {
      const auto scaling = as_scaling(node);
      if (!scaling || scaling->factor < 1 / kMaxFactor || scaling->factor > kMaxFactor) return {};
      return {{node, node->input(0) == scaling->operand ? 0U : 1U, scaling->factor}};
    }
  }
}

/// Searches back from `scores` for the product, appending the steps last to first.
const Node* trace_scores(const Value* scores, std::vector<ScoreStep>& steps) {
  const Node* node = scores->producer();
  if (node == nullptr || scores->only_user() == nullptr) return nullptr;
  if (is_product_of_activations(node)) return node;
  if (steps.size() == kMaxSteps) return nullptr;
  for (const ScoreStep& step : readings_of(node)) {
    steps.push_back(step);
    if (const Node* product = trace_scores(node->input(step.operand), steps)) return product;
    steps.pop_back();
  }
  return nullptr;
}

/// The result of select(is_nan(weights), 0, weights), if that is all that reads the weights.
const Value* take_nan_guard(const Value* weights, AttentionMatch& match) {
  if (weights->uses().size() != 2) return nullptr;
  for (const Use& use : weights->uses()) {
    if (use.node == nullptr || use.node->op() != Op::select || use.index != 2) continue;
    const Node* test = made_for_one_by(use.node->input(0), Op::is_nan);
    if (test == nullptr || test->input(0) != weights || scalar_of(use.node->input(1)) != 0.0) continue;
    match.others.insert(match.others.end(), {test, use.node});
    match.zero_nan_weights = true;
    return use.node->output();
  }
  return nullptr;
}

bool reshapes_only_batch_axes(const Node* reshape, const Value* product) {
  const Value* result = reshape->output();
  if (reshape->input(0)->rank() < 2) return false;
  // A mask with sizes of its own makes those of the scores unrecognisable. But if they have as many
  // elements as the product, then it has enlarged nothing.
  return same_matrix_shape(reshape->input(0), result) ||
         (same_matrix_shape(product, result) &&
          element_count(product->shape()) == element_count(result->shape()));
}

/// The one value of which `value` is a linear layer's projection, rearranged; or null.
const Value* projected_from(const Value* value) {
  const Value* source = nullptr;
  std::vector<const Value*> pending = {value};
  for (int visited = 0; !pending.empty(); ++visited) {
    const Node* node = pending.back()->producer();
    pending.pop_back();
    if (node == nullptr || visited == kMaxProjectionNodes) return nullptr;
    switch (node->op()) {
      case Op::matmul:
        if (node->input(1)->constant() == nullptr || (source != nullptr && source != node->input(0)))
          return nullptr;
        source = node->input(0);
        break;
      case Op::reshape:
      case Op::transpose:
      case Op::broadcast:
      case Op::slice:
      case Op::concat:
      case Op::neg:
      case Op::add:
      case Op::sub:
      case Op::mul:
        for (const Value* operand : node->inputs()) {
          if (operand->constant() == nullptr) pending.push_back(operand);
        }
        break;
      default:
        if (const auto scaling = as_scaling(node)) {
          pending.push_back(scaling->operand);
          break;
        }
        return nullptr;
    }
  }
  return source;
}

/// A select hides a score that is NaN or infinite, where an added mask would pass it on. That makes no
/// difference if keys and values are projections of the same tokens: such a key then comes with such a
/// value, which spoils the sum even with a weight of 0. Such a query spoils its row either way, unless a
/// finite fill covers all of it.
bool select_equals_addition(const ScoreStep& select, const AttentionMatch& match) {
  const Value* tokens = projected_from(match.weighted_sum->input(1));
  if (tokens == nullptr || projected_from(match.product->input(1)) != tokens) return false;
  return scalar_of(select.node->input(3 - select.operand)) == -INFINITY ||
         projected_from(match.product->input(0)) == tokens;
}

}  // namespace

std::optional<AttentionMatch> match_attention(const Node* softmax) {
  if (softmax->op() != Op::softmax) return std::nullopt;
  const Value* weights = softmax->output();
  // In half precision it matters where the scale is applied, and the composite's scale is a float.
  if (weights->dtype() != DType::f32 ||
      softmax->attrs<SoftmaxAttrs>() != SoftmaxAttrs{.axis = weights->rank() - 1}) {
    return std::nullopt;
  }
  AttentionMatch match{.others = {softmax}};
  match.product = trace_scores(softmax->input(0), match.steps);
  if (match.product == nullptr) return std::nullopt;
  std::ranges::reverse(match.steps);

  if (const Value* guarded = take_nan_guard(weights, match)) weights = guarded;
  if (const Node* reshape = read_only_by(weights, Op::reshape)) {
    match.steps.push_back({reshape});
    weights = reshape->output();
  }
  match.weighted_sum = weights->only_user();
  if (match.weighted_sum == nullptr || !is_product_of_activations(match.weighted_sum) ||
      match.weighted_sum->input(0) != weights) {
    return std::nullopt;
  }
  for (const ScoreStep& step : match.steps) {
    if (step.node->op() == Op::reshape && !reshapes_only_batch_axes(step.node, match.product->output())) {
      return std::nullopt;
    }
    if (step.node->op() == Op::select && !select_equals_addition(step, match)) return std::nullopt;
  }
  return match;
}

}  // namespace sprat::passes
