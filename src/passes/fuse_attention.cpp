#include "passes/fuse_attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "passes/attention_match.h"
#include "passes/axis_map.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// How far before the product a scale is looked for: beyond the splitting of heads and the transpose of k.
constexpr int kMaxViews = 6;
/// A factor beyond this, or below its reciprocal, is there to keep the product in range.
constexpr double kMaxMergedFactor = 1 << 12;

/// All axes but the last two.
Shape batch_of(const Value* value) { return {value->shape().begin(), value->shape().end() - 2}; }

Shape with_batch(Shape batch, const Value* value) {
  batch.insert(batch.end(), value->shape().end() - 2, value->shape().end());
  return batch;
}

/// What `batch`, which broadcasts to `from`, must be reshaped to when `from` is reshaped to `to`. Nothing if
/// an axis along which it is repeated is merged with one along which it is not.
std::optional<Shape> regrouped(const Shape& batch, const Shape& from, const Shape& to) {
  if (batch == from) return to;
  Shape result;
  size_t next = 0;
  while (next < from.size() || result.size() < to.size()) {
    // Takes the fewest axes from each side that hold the same number of elements.
    bool found = false;
    for (size_t end = next; end <= from.size() && !found; ++end) {
      const auto axes = std::span(from).subspan(next, end - next);
      const auto own = std::span(batch).subspan(next, end - next);
      for (size_t count = axes.empty() ? 1 : 0; result.size() + count <= to.size() && !found; ++count) {
        const auto target = std::span(to).subspan(result.size(), count);
        if (element_count(axes) != element_count(target)) continue;
        const bool is_repeated = element_count(own) == 1;
        if (!is_repeated && !std::ranges::equal(own, axes)) return std::nullopt;
        for (const Dim& size : target) result.push_back(is_repeated ? 1 : size);
        next = end;
        found = true;
      }
    }
    if (!found) return std::nullopt;
  }
  return result;
}

/// Carries q, k, the scale and the mask along the steps from the product to the second product.
class AttentionBuilder {
 public:
  AttentionBuilder(Graph& graph, const AttentionMatch& match)
      : match_(match), builder_(graph, match.weighted_sum, match.product->origin) {
    for (const Node* node : match.others) builder_.absorb(node);
    for (const ScoreStep& step : match.steps) builder_.absorb(step.node);
    builder_.absorb(match.weighted_sum);
  }

  Value* build() {
    take_scales(match_.product->input(0));
    take_scales(match_.product->input(1));
    q_ = match_.product->input(0);
    k_ = match_.product->input(1);
    if (!match_.product->attrs<MatMulAttrs>().transpose_b) k_ = swap_last_two(k_);
    Value* v = match_.weighted_sum->input(1);
    if (match_.weighted_sum->attrs<MatMulAttrs>().transpose_b) v = swap_last_two(v);

    const Node* postponed = nullptr;
    for (const ScoreStep& step : match_.steps) {
      if (&step == &match_.steps.back() && would_repeat_mask(step.node, v)) {
        postponed = step.node;
      } else {
        apply(step);
      }
    }
    if (postponed != nullptr) v = builder_.reshape(v, with_batch(batch_of(postponed->input(0)), v));

    // A mask may enlarge the scores of one query or one key, which it cannot do inside the composite.
    const Shape& scores = match_.weighted_sum->input(0)->shape();
    q_ = with_length(q_, scores[scores.size() - 2]);
    if (length_of(k_) != length_of(v)) k_ = with_length(k_, scores.back());

    std::vector<Value*> operands = {q_, k_, v};
    if (mask_ != nullptr) operands.push_back(mask_);
    Value* result = builder_.add(Op::attention, operands,
                                 AttentionAttrs{static_cast<float>(scale_), match_.zero_nan_weights});
    return postponed != nullptr ? builder_.reshape(result, match_.weighted_sum->output()->shape()) : result;
  }

 private:
  static const Dim& length_of(const Value* x) { return x->shape()[x->rank() - 2]; }

  Value* with_length(Value* x, const Dim& length) {
    if (covers(length_of(x), length)) return x;
    Shape shape = x->shape();
    shape[x->rank() - 2] = length;
    return builder_.broadcast(x, shape);
  }

  Value* swap_last_two(Value* x) {
    if (const Node* transpose = made_by(x, Op::transpose)) builder_.absorb(transpose);
    return transposed(builder_, x, last_two_swapped(x->rank()));
  }

  /// Takes the multiplications by a scalar that only the product sees out of the graph.
  void take_scales(Value* operand) {
    for (int step = 0; step < kMaxViews && operand->only_user() != nullptr; ++step) {
      Node* node = operand->producer();
      const auto scaling = as_scaling(node);
      if (scaling && std::abs(std::log2(scaling->factor * scale_)) <= std::log2(kMaxMergedFactor)) {
        scale_ *= scaling->factor;
        builder_.absorb(node);
        operand = scaling->operand;
        replace(builder_.graph(), node, operand);
      } else if (is_layout(node) || (node != nullptr && node->op() == Op::broadcast)) {
        operand = node->input(0);
      } else {
        break;
      }
    }
  }

  /// True for a last reshape that would force a copy of the mask for each picture of a batch. The
  /// attention then works on the axes from before it.
  bool would_repeat_mask(const Node* node, const Value* v) const {
    return node->op() == Op::reshape && mask_ != nullptr && batch_of(v) == batch_of(node->output()) &&
           !regrouped(batch_of(mask_), batch_of(node->input(0)), batch_of(node->output()));
  }

  Value* regroup(Value* x, const Node* reshape) {
    const Shape from = batch_of(reshape->input(0));
    const Shape to = batch_of(reshape->output());
    if (const auto batch = regrouped(batch_of(x), from, to))
      return builder_.reshape(x, with_batch(*batch, x));
    return builder_.reshape(builder_.broadcast(x, with_batch(from, x)), with_batch(to, x));
  }

  void apply(const ScoreStep& step) {
    const Node* node = step.node;
    switch (node->op()) {
      case Op::reshape:
        q_ = regroup(q_, node);
        k_ = regroup(k_, node);
        if (mask_ != nullptr) mask_ = regroup(mask_, node);
        return;
      case Op::mul:
      case Op::div:
        scale_ *= step.factor;
        if (mask_ != nullptr) mask_ = builder_.map(node->op(), {mask_, node->input(1 - step.operand)});
        return;
      case Op::add: {
        Value* addend = node->input(1 - step.operand);
        mask_ = mask_ != nullptr ? builder_.map(Op::add, {mask_, addend}) : addend;
        break;
      }
      case Op::sub:
        mask_ = mask_ != nullptr ? builder_.map(Op::sub, {mask_, node->input(1)})
                                 : builder_.map(Op::neg, {node->input(1)});
        break;
      default: {
        std::vector<Value*> operands(node->inputs().begin(), node->inputs().end());
        operands[step.operand] = mask_ != nullptr ? mask_ : builder_.scalar(DType::f32, 0);
        mask_ = builder_.map(Op::select, operands);
      }
    }
    mask_ = builder_.with_rank(mask_, q_->rank());
  }

  const AttentionMatch& match_;
  Builder builder_;
  Value* q_ = nullptr;
  Value* k_ = nullptr;
  Value* mask_ = nullptr;
  double scale_ = 1;
};

}  // namespace

bool fuse_attention(Graph& graph) {
  return edit_nodes(graph, [&](Node* node) {
    const auto match = match_attention(node);
    if (match) replace(graph, match->weighted_sum, AttentionBuilder(graph, *match).build());
    return match.has_value();
  });
}

}  // namespace sprat::passes
