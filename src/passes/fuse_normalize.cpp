#include "passes/fuse_normalize.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "passes/match.h"
#include "passes/rewrite.h"

// A variance that is written as mean(x * x) - mean(x) * mean(x) is left alone: where the mean is large,
// its rounding decides the result.

namespace sprat::passes {

using namespace ir;

namespace {

/// The reduction, if `value` is a mean or a sum divided by its count.
const Node* find_mean(const Value* value) {
  const auto scaling = as_scaling(value->producer());
  const Node* reduce = made_by(scaling ? scaling->operand : value, Op::reduce);
  if (reduce == nullptr) return nullptr;
  const auto& attrs = reduce->attrs<ReduceAttrs>();
  if (attrs.kind != (scaling ? ReduceKind::sum : ReduceKind::mean)) return nullptr;
  if (scaling) {
    Dim count = 1;
    for (const int64_t axis : attrs.axes) count = count * reduce->input(0)->shape()[axis];
    if (!count.is_constant() ||
        !is_close(scaling->factor * static_cast<double>(count.value()), 1, value->dtype())) {
      return nullptr;
    }
  }
  return reduce;
}

/// Grows from the square root outwards.
class NormMatch {
 public:
  bool match(const Node* root) {
    if (!match_variance(root) || !match_division(root->output())) return false;
    if (scale_ == nullptr) scale_ = take_row(Op::mul);
    if (scale_ != nullptr && bias_ == nullptr) bias_ = take_row(Op::add);
    return true;
  }

  void rewrite(Graph& graph) const {
    Builder builder(graph, last_, nodes_.front()->origin);
    for (const Node* node : nodes_) builder.absorb(node);
    std::vector<Value*> operands = {x_};
    if (scale_ != nullptr) operands.push_back(scale_);
    if (bias_ != nullptr) operands.push_back(bias_);
    replace(graph, last_, builder.add(Op::normalize, operands, attrs_));
  }

 private:
  bool match_variance(const Node* root) {
    nodes_.push_back(root);
    const Value* variance = root->input(0);
    if (const Node* sum = made_for_one_by(variance, Op::add)) {
      const size_t constant = scalar_of(sum->input(1)) ? 1 : 0;
      const auto epsilon = scalar_of(sum->input(constant));
      if (!epsilon || !std::isfinite(*epsilon) || *epsilon < 0 || static_cast<float>(*epsilon) != *epsilon) {
        return false;
      }
      attrs_.epsilon = static_cast<float>(*epsilon);
      variance = sum->input(1 - constant);
      nodes_.push_back(sum);
    }
    const Node* reduce = variance->only_user() != nullptr ? find_mean(variance) : nullptr;
    const Node* square = reduce != nullptr ? made_for_one_by(reduce->input(0), Op::mul) : nullptr;
    if (square == nullptr || square->input(0) != square->input(1)) return false;
    attrs_.axes = reduce->attrs<ReduceAttrs>().axes;
    nodes_.insert(nodes_.end(), {square, reduce, variance->producer()});
    x_ = deviation_ = square->input(0);

    const Node* difference = made_by(deviation_, Op::sub);
    const Node* mean = difference != nullptr ? find_mean(difference->input(1)) : nullptr;
    attrs_.rms = mean == nullptr || mean->input(0) != difference->input(0) ||
                 mean->attrs<ReduceAttrs>().axes != attrs_.axes;
    if (!attrs_.rms) {
      x_ = difference->input(0);
      mean_ = difference->input(1);
      nodes_.insert(nodes_.end(), {mean, mean_->producer(), difference});
    }
    return !attrs_.axes.empty();
  }

  /// d / root, d * (1 / root), or d * (1 / root * scale).
  bool match_division(const Value* root) {
    Node* division = read_only_by(root, Op::div);
    if (division == nullptr || division->input(1) != root) return false;
    take(division);
    if (division->input(0) == deviation_) return true;
    if (scalar_of(division->input(0)) != 1.0) return false;
    if (take_deviation()) return true;
    scale_ = take_row(Op::mul);
    return scale_ != nullptr && (take_deviation() || match_distributed());
  }

  bool take_deviation() {
    Node* product = read_only_by(last_->output(), Op::mul);
    if (product == nullptr || other_operand(product, last_->output()) != deviation_) return false;
    take(product);
    return true;
  }

  /// x * factor + (bias - mean * factor), as TensorFlow writes it.
  bool match_distributed() {
    const Value* factor = last_->output();
    const auto product_with = [&](const Value* operand) -> Node* {
      for (const Use& use : factor->uses()) {
        if (use.node != nullptr && use.node->op() == Op::mul && other_operand(use.node, factor) == operand) {
          return use.node;
        }
      }
      return nullptr;
    };
    Node* scaled_x = product_with(x_);
    Node* scaled_mean = product_with(mean_);
    if (factor->uses().size() != 2 || scaled_x == nullptr || scaled_mean == nullptr) return false;
    Node* offset = read_only_by(scaled_mean->output(), Op::sub);
    Node* sum = read_only_by(scaled_x->output(), Op::add);
    if (offset == nullptr || sum == nullptr || offset->input(1) != scaled_mean->output() ||
        offset->output()->only_user() != sum || !is_row(offset->input(0))) {
      return false;
    }
    bias_ = offset->input(0);
    for (Node* node : {scaled_x, scaled_mean, offset, sum}) take(node);
    return true;
  }

  /// Whether it has one element for each along the normalised axes, and no more.
  bool is_row(const Value* value) const {
    Shape row(x_->rank(), 1);
    for (const int64_t axis : attrs_.axes) row[axis] = x_->shape()[axis];
    return value->shape() == row;
  }

  /// The other operand of the `op` that comes next, if that is a row.
  Value* take_row(Op op) {
    Node* node = read_only_by(last_->output(), op);
    Value* operand = node != nullptr ? other_operand(node, last_->output()) : nullptr;
    if (operand == nullptr || !is_row(operand)) return nullptr;
    take(node);
    return operand;
  }

  void take(Node* node) {
    nodes_.push_back(node);
    last_ = node;
  }

  NormalizeAttrs attrs_;
  Value* x_ = nullptr;
  Value* mean_ = nullptr;
  /// What is squared: x less its mean, or x itself.
  Value* deviation_ = nullptr;
  Value* scale_ = nullptr;
  Value* bias_ = nullptr;
  std::vector<const Node*> nodes_;
  Node* last_ = nullptr;
};

}  // namespace

bool fuse_normalize(Graph& graph) {
  return edit_nodes(graph, [&](Node* node) {
    NormMatch norm;
    if (node->op() != Op::sqrt || !norm.match(node)) return false;
    norm.rewrite(graph);
    return true;
  });
}

}  // namespace sprat::passes
