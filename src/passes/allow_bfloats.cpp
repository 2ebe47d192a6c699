#include "passes/allow_bfloats.h"

#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

bool allow_bfloats(Graph& graph, const std::function<bool(const Node&)>& is_kept) {
  return replace_nodes(graph, [&](Builder& builder, Node* node) -> Value* {
    if ((node->op() != Op::matmul && node->op() != Op::conv) || node->output()->dtype() != DType::f32)
      return nullptr;
    Attributes attributes = node->attributes();
    Rounding& rounding = node->op() == Op::conv ? std::get<ConvAttrs>(attributes).rounding
                                                : std::get<MatMulAttrs>(attributes).rounding;
    if (rounding != Rounding::none || is_kept(*node)) return nullptr;
    rounding = Rounding::bfloat16;
    return builder.add(node->op(), {node->inputs().begin(), node->inputs().end()}, std::move(attributes));
  });
}

}  // namespace sprat::passes
