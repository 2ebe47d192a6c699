#include "passes/fuse_softmax.h"

#include "passes/match.h"
#include "passes/rewrite.h"

// Without the maximum the powers may overflow, which a softmax never does, so that form is left alone.

namespace sprat::passes {

using namespace ir;

namespace {

const Node* reduction_for_one(const Value* value, ReduceKind kind) {
  const Node* node = made_for_one_by(value, Op::reduce);
  return node != nullptr && node->attrs<ReduceAttrs>().kind == kind ? node : nullptr;
}

/// With d = x - max(x), `last` is exp(d) / sum(exp(d)), or d - log(sum(exp(d))).
Value* as_softmax(Builder& builder, const Node* last) {
  const Node* log = last->op() == Op::sub ? made_for_one_by(last->input(1), Op::log) : nullptr;
  if (log == nullptr && last->op() != Op::div) return nullptr;
  const Node* sum = reduction_for_one(log != nullptr ? log->input(0) : last->input(1), ReduceKind::sum);
  const Node* exp = sum != nullptr ? made_by(sum->input(0), Op::exp) : nullptr;
  const Node* shift = exp != nullptr ? made_by(exp->input(0), Op::sub) : nullptr;
  const Node* max = shift != nullptr ? reduction_for_one(shift->input(1), ReduceKind::max) : nullptr;
  if (max == nullptr || max->input(0) != shift->input(0)) return nullptr;

  const Ints& axes = sum->attrs<ReduceAttrs>().axes;
  // One of the two is read by `last` as well, and nothing else may read either.
  if (axes.size() != 1 || axes != max->attrs<ReduceAttrs>().axes ||
      last->input(0) != (log != nullptr ? shift : exp)->output() ||
      shift->output()->uses().size() + exp->output()->uses().size() != 3) {
    return nullptr;
  }
  for (const Node* node : {max, shift, exp, sum, log}) {
    if (node != nullptr) builder.absorb(node);
  }
  return builder.add(Op::softmax, {max->input(0)}, SoftmaxAttrs{axes[0], log != nullptr});
}

}  // namespace

bool fuse_softmax(Graph& graph) { return replace_nodes(graph, as_softmax); }

}  // namespace sprat::passes
