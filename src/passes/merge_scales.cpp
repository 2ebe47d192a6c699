#include "passes/merge_scales.h"

#include <algorithm>

#include "passes/affine_chain.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// More than any layer has channels. A larger constant is not worth reading and copying.
constexpr int64_t kMaxConstant = 1 << 16;

/// Whether an operand's last bit can decide the result: at a step, a pole or the edge of the domain.
bool magnifies_rounding(Op op, size_t operand) {
  switch (op) {
    case Op::div: return operand == 1;
    case Op::log:
    case Op::sqrt:
    case Op::pow:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::sign:
    case Op::cast:
    case Op::quantize:
    case Op::call:
    case Op::foreign:
    case Op::floor_mod:
    case Op::trunc_mod:
    case Op::equal:
    case Op::less:
    case Op::less_equal: return true;
    default: return false;
  }
}

/// By value id: whether it goes on to be such an operand.
std::vector<bool> find_exact_values(const Graph& graph) {
  std::vector<bool> exact(graph.value_id_limit());
  const std::vector<Node*> nodes = graph.nodes();
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Node* node = *next;
    // Sums are free to round in their own way, so nothing relies on the bits that go into one.
    const bool sums = node->op() == Op::matmul || node->op() == Op::conv || is_composite(node->op());
    const bool passes_on = !sums && node->outputs().size() == 1 && exact[node->output()->id()];
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      if (passes_on || magnifies_rounding(node->op(), index) || !node->regions().empty()) {
        exact[node->input(index)->id()] = true;
      }
    }
  }
  return exact;
}

/// The shape of the first constant that is not a scalar, in the node or in its only reader.
Ints shape_of_constants(const Node* first) {
  for (const Node* node : {first, static_cast<const Node*>(first->output()->only_user())}) {
    if (node == nullptr || !is_elementwise(node->op())) break;
    for (const Value* operand : node->inputs()) {
      const Tensor* constant = operand->constant();
      if (constant != nullptr && constant->size() > 1 && constant->size() <= kMaxConstant)
        return constant->shape();
    }
  }
  return {};
}

}  // namespace

bool merge_scales(Graph& graph) {
  const std::vector<bool> exact = find_exact_values(graph);
  return edit_nodes(graph, [&](Node* node) {
    if (!is_elementwise(node->op()) || exact[node->output()->id()]) return false;
    const AffineChain chain = follow_affine_chain(node, shape_of_constants(node));
    // A chain of one never reached the constant that gave it its shape.
    if (chain.nodes.size() <= (chain.scales() && chain.shifts() ? 2 : 1)) return false;

    Builder builder = chain.builder(graph, node);
    Value* result = node->input(node->input(0)->constant() != nullptr ? 1 : 0);
    if (chain.scales())
      result = builder.add(Op::mul, {result, builder.constant(chain.scale_times(nullptr, chain.shape))});
    if (chain.shifts())
      result = builder.add(Op::add, {result, builder.constant(chain.applied_to(nullptr, chain.shape))});
    replace(graph, chain.nodes.back(), result);
    return true;
  });
}

}  // namespace sprat::passes
