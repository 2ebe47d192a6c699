#include "passes/merge_duplicates.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// Holds the scalars and index lists that exporters repeat. Weights are told apart by address, unread.
constexpr size_t kMaxComparedBytes = 1024;

size_t combine(size_t seed, size_t value) { return (seed ^ value) * 0x9e3779b97f4a7c15U + (seed >> 29U); }

/// Both the hash and the equality of a set of constants.
struct SameConstant {
  size_t operator()(const Value* value) const {
    const auto bytes = value->constant()->bytes();
    size_t seed =
        bytes.size() > kMaxComparedBytes
            ? std::hash<const void*>{}(bytes.data())
            : std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    for (const int64_t size : value->constant()->shape()) seed = combine(seed, size);
    return seed;
  }

  bool operator()(const Value* first, const Value* second) const {
    const Tensor& a = *first->constant();
    const Tensor& b = *second->constant();
    if (a.bytes().size() <= kMaxComparedBytes) return a == b;
    return a.bytes().data() == b.bytes().data() && a.dtype() == b.dtype() && a.shape() == b.shape();
  }
};

/// Both the hash and the equality of a set of nodes.
struct SameNode {
  size_t operator()(const Node* node) const {
    size_t operands = 0;
    for (const Value* input : node->inputs()) {
      operands = is_commutative(node->op()) ? operands + combine(input->id(), 0) * (input->id() + 1)
                                            : combine(operands, input->id());
    }
    return combine(combine(hash(node->attributes()), static_cast<size_t>(node->op())), operands);
  }

  bool operator()(const Node* a, const Node* b) const {
    if (a->op() != b->op() || a->attributes() != b->attributes()) return false;
    return std::ranges::equal(a->inputs(), b->inputs()) ||
           (is_commutative(a->op()) && a->input(0) == b->input(1) && a->input(1) == b->input(0));
  }
};

}  // namespace

bool merge_duplicates(Graph& graph) {
  // Nothing in these sets dies, since a node is erased only for a twin that keeps its operands alive.
  std::unordered_set<Value*, SameConstant, SameConstant> constants;
  std::unordered_set<Node*, SameNode, SameNode> nodes;
  return edit_nodes(graph, [&](Node* node) {
    bool changed = false;
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      Value* input = node->input(index);
      if (input->constant() == nullptr) continue;
      if (Value* first = *constants.insert(input).first; first != input) {
        graph.set_input(node, static_cast<int64_t>(index), first);
        changed = true;
      }
    }
    if (node->op() == Op::random_key || node->outputs().size() != 1 || !node->regions().empty())
      return changed;
    Node* first = *nodes.insert(node).first;
    if (first == node) return changed;
    first->origin = first->origin.merged(node->origin);
    replace(graph, node, first->output());
    return true;
  });
}

}  // namespace sprat::passes
