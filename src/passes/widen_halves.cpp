#include "passes/widen_halves.h"

#include <algorithm>

#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

bool is_half(const Value* value) { return value->dtype() == DType::f16 || value->dtype() == DType::bf16; }

bool computes(Op op) {
  // A quantise rounds its quotient to 16 bits before it rounds that to an integer.
  if (op == Op::cast || op == Op::fence || op == Op::quantize) return false;
  return is_elementwise(op) || is_composite(op) || op == Op::matmul || op == Op::conv || op == Op::pool ||
         op == Op::reduce || op == Op::lstm;
}

}  // namespace

bool widen_halves(Graph& graph) {
  return replace_nodes(graph, [](Builder& builder, Node* node) -> Value* {
    if (!computes(node->op()) || std::ranges::none_of(node->inputs(), is_half)) return nullptr;
    std::vector<Value*> operands(node->inputs().begin(), node->inputs().end());
    for (Value*& operand : operands) {
      if (is_half(operand)) operand = builder.cast(operand, DType::f32);
    }
    return builder.cast(builder.add(node->op(), operands, node->attributes()), node->output()->dtype());
  });
}

}  // namespace sprat::passes
