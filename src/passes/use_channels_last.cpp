#include "passes/use_channels_last.h"

#include <algorithm>

#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

template <class Attrs>
Value* convert(Builder& builder, const Node* node) {
  Attrs attrs = node->attrs<Attrs>();
  if (attrs.channels_last) return nullptr;
  attrs.channels_last = true;
  Ints perm = identity_order(node->output()->rank());
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  std::vector<Value*> operands(node->inputs().begin(), node->inputs().end());
  operands[0] = transposed(builder, operands[0], perm);
  return builder.transpose(builder.add(node->op(), operands, attrs), inverse(perm));
}

}  // namespace

bool use_channels_last(Graph& graph) {
  return replace_nodes(graph, [](Builder& builder, Node* node) -> Value* {
    if (node->op() == Op::conv || node->op() == Op::integer_conv) return convert<ConvAttrs>(builder, node);
    if (node->op() == Op::pool) return convert<PoolAttrs>(builder, node);
    // A model that was written channels-last transposes each result back.
    if (node->op() == Op::transpose && made_by(node->input(0), Op::transpose) != nullptr) {
      return transposed(builder, node->input(0), node->attrs<TransposeAttrs>().perm);
    }
    return nullptr;
  });
}

}  // namespace sprat::passes
