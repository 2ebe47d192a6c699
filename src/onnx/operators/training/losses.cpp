// The losses of classification.
#include "onnx/operators/axes.h"
#include "onnx/operators/searching.h"
#include "onnx/operators/table.h"
#include "onnx/operators/term.h"

namespace sprat::onnx {
namespace {

using ir::Op;
using ir::Value;

Value* loss_of(NodeContext& node, Term log_chances) {
  ir::Shape shape = log_chances->shape();
  const ir::Dim classes = shape[1];
  shape.erase(shape.begin() + 1);
  const Term target(node, with_shape(node, node.input(1), shape, "the target"));
  if (!is_integer(target->dtype()))
    fail(ErrorCode::invalid_model, "the target must be integers, not ", target->dtype());
  Term labels = target.cast(DType::i64);
  std::optional<Term> is_ignored;
  if (node.has("ignore_index"))
    is_ignored = equal(labels, labels.with(node.number(node.integer("ignore_index"))));
  const auto unless_ignored = [&](Term x) { return is_ignored ? is_ignored->select(x.like(0), x) : x; };
  labels = labels.with(indices_below(node, unless_ignored(labels), classes));

  Value* picked =
      node.add(Op::gather_elements, {log_chances, unsqueeze(node, labels, {1})}, ir::AxisAttrs{1});
  Term losses = -log_chances.with(picked).reshape(shape);
  Term weights = losses.with(node.broadcast(losses.like(1), shape));
  if (Value* given = node.optional_input(2)) {
    given = node.cast(with_shape(node, given, {classes}, "the weight"), losses->dtype());
    weights = losses.with(node.add(Op::gather, {given, labels}, ir::AxisAttrs{0}));
    losses = losses * weights;
  }
  losses = unless_ignored(losses);

  const auto total = [&](Term x) {
    return x.reduce(ir::ReduceKind::sum, axis_range(0, x->rank())).reshape({});
  };
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") losses = total(losses);
  if (reduction == "mean") losses = losses / total(unless_ignored(weights));
  return losses.cast(node.input(0)->dtype());
}

Value* negative_log_likelihood(NodeContext& node) {
  return loss_of(node, Term(node, node.input_of_rank(0, 2)).widened());
}

Value* softmax_cross_entropy(NodeContext& node) {
  const Term scores = Term(node, node.input_of_rank(0, 2)).widened();
  Value* log_chances = node.add(Op::softmax, {scores}, ir::SoftmaxAttrs{.axis = 1, .logarithm = true});
  node.set_output(1, node.cast(log_chances, node.input(0)->dtype()));
  return loss_of(node, scores.with(log_chances));
}

constexpr Operator kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", 3, negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 3, softmax_cross_entropy},
};

}  // namespace

Family loss_operators() { return kLossOperators; }

}  // namespace sprat::onnx
