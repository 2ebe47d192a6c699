#include "passes/group_queries.h"

#include <algorithm>
#include <optional>

#include "passes/match.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// [batch..., heads, 1, length, depth], broadcast along the unit axis, which is then merged with the heads.
struct RepeatedHeads {
  const Node* reshape = nullptr;
  const Node* broadcast = nullptr;
  Dim heads;
  Dim repeats;
};

std::optional<RepeatedHeads> as_repeated_heads(const Value* x) {
  const Node* reshape = made_by(x, Op::reshape);
  const Node* broadcast = reshape ? made_by(reshape->input(0), Op::broadcast) : nullptr;
  const int64_t rank = x->rank();
  if (broadcast == nullptr || rank < 3 || broadcast->input(0)->rank() != rank + 1) return std::nullopt;
  const Shape& wide = broadcast->output()->shape();
  if (broadcast->input(0)->shape()[rank - 2] != 1) return std::nullopt;
  Shape merged = wide;
  merged[rank - 3] = wide[rank - 3] * wide[rank - 2];
  merged.erase(merged.begin() + rank - 2);
  // The length may be spelled otherwise: the count of elements shows that it is the same.
  merged[rank - 2] = x->shape()[rank - 2];
  if (!merged[rank - 3].is_constant() || merged != x->shape()) return std::nullopt;
  return RepeatedHeads{reshape, broadcast, wide[rank - 3], wide[rank - 2]};
}

Value* unrepeated(Builder& builder, const RepeatedHeads& x) {
  builder.absorb(x.broadcast);
  builder.absorb(x.reshape);
  Shape shape = x.broadcast->output()->shape();
  shape.end()[-3] = 1;
  Value* once = builder.broadcast(x.broadcast->input(0), shape);
  shape.end()[-2] = x.reshape->output()->shape().end()[-2];
  return builder.reshape(once, shape);
}

Value* grouped_attention(Builder& builder, Node* node) {
  if (node->op() != Op::attention) return nullptr;
  const auto k = as_repeated_heads(node->input(1));
  const auto v = as_repeated_heads(node->input(2));
  if (!k || !v || k->heads != v->heads || k->repeats != v->repeats) return nullptr;
  const auto has_fixed_heads = [](const Value* x) { return x->shape().end()[-3].is_constant(); };
  if (!std::ranges::all_of(node->inputs(), has_fixed_heads) ||
      node->output()->shape().end()[-3] != k->heads * k->repeats) {
    return nullptr;
  }
  std::vector<Value*> operands(node->inputs().begin(), node->inputs().end());
  operands[1] = unrepeated(builder, *k);
  operands[2] = unrepeated(builder, *v);
  for (size_t i = 0; i < operands.size(); i += 3) {  // The queries and the mask.
    Shape shape = operands[i]->shape();
    const bool is_shared = shape.end()[-3] == 1;
    shape.end()[-3] = is_shared ? 1 : k->repeats;
    shape.insert(shape.end() - 3, is_shared ? 1 : k->heads);
    operands[i] = builder.reshape(operands[i], shape);
  }
  return builder.reshape(builder.add(Op::attention, operands, node->attributes()), node->output()->shape());
}

}  // namespace

bool group_queries(Graph& graph) { return replace_nodes(graph, grouped_attention); }

}  // namespace sprat::passes
