#include "passes/cancel_transposes.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "passes/axis_map.h"
#include "passes/permutation.h"
#include "passes/rewrite.h"

namespace sprat::passes {

using namespace ir;

namespace {

/// A constant up to this many elements is transposed once, for nothing; a larger one is a weight.
constexpr int64_t kMaxFreeConstant = 1 << 20;
/// A transpose between two reshapes, and one that use_channels_last put beside them.
constexpr size_t kMaxLayoutSteps = 4;
/// Real groups meet one or two orders at their edge; the cap keeps the time linear.
constexpr size_t kMaxCandidates = 4;

/// Whether the node can work on transposed operands as well, giving a transposed result. Normalisation
/// and softmax are fastest along the last axes, so they stay there.
bool works_in_any_order(const Node* node) {
  if (node->outputs().size() != 1 || node->output()->rank() < 2) return false;
  const int64_t rank = node->output()->rank();
  switch (node->op()) {
    case Op::broadcast:
    case Op::slice:
    case Op::concat:
    case Op::pad:
    case Op::reduce:
    case Op::arg_reduce:
    case Op::cumsum: return true;
    case Op::fence: return false;
    case Op::gather: return node->input(1)->rank() == 1 && node->input(0)->constant() == nullptr;
    case Op::softmax: return node->attrs<SoftmaxAttrs>().axis != rank - 1;
    case Op::normalize: {
      const Ints& axes = node->attrs<NormalizeAttrs>().axes;
      return !axes.empty() && axes.front() != rank - std::ssize(axes);
    }
    default: return is_elementwise(node->op());
  }
}

/// Scalars and lists of indices have no order to change.
bool has_order(const Value* operand) { return operand->rank() >= 2; }

Attributes permuted_attributes(const Node* node, const Ints& perm) {
  Attributes attributes = node->attributes();
  const Ints new_axis = inverse(perm);
  std::visit(
      [&](auto& attrs) {
        using Attrs = std::decay_t<decltype(attrs)>;
        if constexpr (std::is_same_v<Attrs, ShapeAttrs>) {
          attrs.shape = permute(attrs.shape, perm);
        } else if constexpr (std::is_same_v<Attrs, SliceAttrs>) {
          attrs = {permute(attrs.starts, perm), permute(attrs.sizes, perm), permute(attrs.steps, perm)};
        } else if constexpr (std::is_same_v<Attrs, PadAttrs>) {
          attrs = {permute(attrs.before, perm), permute(attrs.after, perm), attrs.mode};
        } else if constexpr (requires { attrs.axes; }) {
          for (int64_t& axis : attrs.axes) axis = new_axis[axis];
          std::sort(attrs.axes.begin(), attrs.axes.end());
        } else if constexpr (requires { attrs.axis; }) {
          attrs.axis = new_axis[attrs.axis];
        }
      },
      attributes);
  return attributes;
}

/// The nodes that work in any order, grouped by the values that they share, each group in running order.
std::vector<std::vector<Node*>> find_groups(const Graph& graph) {
  Ints parent = identity_order(graph.value_id_limit());
  const auto root = [&](const Value* value) {
    int64_t id = value->id();
    while (parent[id] != id) id = parent[id] = parent[parent[id]];
    return id;
  };
  std::vector<Node*> nodes = graph.nodes();
  std::erase_if(nodes, [](const Node* node) { return !works_in_any_order(node); });
  for (const Node* node : nodes) {
    for (const Value* operand : node->inputs()) {
      if (has_order(operand) && operand->constant() == nullptr) parent[root(node->output())] = root(operand);
    }
  }
  std::vector<std::vector<Node*>> groups;
  Ints group_of(parent.size(), -1);
  for (Node* node : nodes) {
    int64_t& group = group_of[root(node->output())];
    if (group < 0) {
      group = std::ssize(groups);
      groups.emplace_back();
    }
    groups[group].push_back(node);
  }
  return groups;
}

/// A way into or out of a group, or out and back in, with the reshapes and transposes on it, in running
/// order.
struct Crossing {
  const Value* value = nullptr;
  std::vector<const Node*> chain;
  bool is_exit = false;
  bool is_entry = false;
  /// Others read the entering value too, so its chain stays whatever the group does.
  bool is_shared = false;
  /// The orders in which the entering value exists already.
  std::vector<Ints> available;
};

Crossing entry_of(const Value* value, const std::unordered_set<const Node*>& members) {
  Crossing entry{.value = value, .is_entry = true};
  if (value->constant() != nullptr) return entry;
  for (const Node* node = value->producer(); is_layout(node) && entry.chain.size() < kMaxLayoutSteps;
       node = node->input(0)->only_user() != nullptr ? node->input(0)->producer() : nullptr) {
    entry.chain.insert(entry.chain.begin(), node);
  }
  entry.is_exit = !entry.chain.empty() && members.contains(entry.chain.front()->input(0)->producer());
  for (const Use& use : value->uses()) {
    if (members.contains(use.node)) continue;
    entry.is_shared = true;
    // A transpose that only other groups read may yet be cancelled by them.
    const auto keeps_it = [](const Use& reader) {
      return reader.node == nullptr || !works_in_any_order(reader.node);
    };
    if (use.node != nullptr && use.node->op() == Op::transpose &&
        std::ranges::any_of(use.node->output()->uses(), keeps_it)) {
      entry.available.push_back(use.node->attrs<TransposeAttrs>().perm);
    }
  }
  return entry;
}

std::vector<Crossing> find_crossings(std::span<Node* const> group) {
  const std::unordered_set<const Node*> members(group.begin(), group.end());
  std::unordered_set<const Value*> entered;
  std::vector<Crossing> crossings;
  for (const Node* node : group) {
    for (const Value* operand : node->inputs()) {
      if (!has_order(operand) || members.contains(operand->producer())) continue;
      if (operand->constant() != nullptr && operand->constant()->size() <= kMaxFreeConstant) continue;
      if (entered.insert(operand).second) crossings.push_back(entry_of(operand, members));
    }
    // All who read the result as it is share one transpose.
    bool is_read_as_is = false;
    for (const Use& use : node->output()->uses()) {
      if (members.contains(use.node)) continue;
      Crossing exit{.value = node->output(), .is_exit = true};
      for (const Node* next = use.node; is_layout(next) && exit.chain.size() < kMaxLayoutSteps;
           next = next->output()->only_user()) {
        exit.chain.push_back(next);
      }
      // A chain that only leads back into the group is counted where it enters.
      const auto is_member = [&](const Use& reader) { return members.contains(reader.node); };
      if (!exit.chain.empty() && std::ranges::all_of(exit.chain.back()->output()->uses(), is_member))
        continue;
      if (!exit.chain.empty() || !std::exchange(is_read_as_is, true)) crossings.push_back(std::move(exit));
    }
  }
  return crossings;
}

struct Cost {
  int64_t transposes = 0;
  double elements = 0;
  /// Of equal costs the one with its transposes at the exits is better, since the group's first nodes
  /// then follow the convolutions and products that can take them in.
  double entering_elements = 0;
  int64_t views = 0;

  bool improves_on(const Cost& other) const {
    return transposes <= other.transposes &&
           std::tie(elements, entering_elements, views) <
               std::tie(other.elements, other.entering_elements, other.views);
  }
};

/// What is left at the crossing, once simplified, if the group works on values transposed by `perm`.
void add_cost(const Crossing& crossing, const Ints& perm, Cost& cost) {
  if (is_identity(perm) ? crossing.is_shared : std::ranges::count(crossing.available, perm) > 0) return;
  const Shape& shape = crossing.value->shape();
  const Shape& source = crossing.chain.empty() ? shape : crossing.chain.front()->input(0)->shape();
  AxisMap map(crossing.is_exit ? permute(source, perm) : source);
  bool merges = !crossing.is_exit || map.transpose(inverse(perm));
  for (const Node* node : crossing.chain) merges = merges && map.apply(*node);
  if (crossing.is_entry && !is_identity(perm)) merges = merges && map.transpose(perm);

  const int64_t transposes = !merges ? 2 : map.moves_data() ? 1 : 0;
  const double elements = static_cast<double>(transposes) * typical_count(shape);
  cost.transposes += transposes;
  cost.elements += elements;
  cost.entering_elements += crossing.is_entry ? elements : 0;
  cost.views += merges && map.changes_nothing() ? 0 : 1;
}

/// The orders that would cancel a transpose right at the edge.
std::vector<Ints> candidate_orders(std::span<const Crossing> crossings) {
  std::vector<Ints> orders;
  for (const Crossing& crossing : crossings) {
    if (crossing.chain.empty()) continue;
    const Node* nearest = crossing.is_entry ? crossing.chain.back() : crossing.chain.front();
    if (nearest->op() != Op::transpose) continue;
    const Ints& perm = nearest->attrs<TransposeAttrs>().perm;
    Ints order = crossing.is_entry ? inverse(perm) : perm;
    if (orders.size() < kMaxCandidates && std::ranges::count(orders, order) == 0)
      orders.push_back(std::move(order));
  }
  return orders;
}

/// The best order for the group; empty if that is the present one.
Ints choose_order(std::span<Node* const> group) {
  const std::vector<Crossing> crossings = find_crossings(group);
  const std::vector<Ints> candidates = candidate_orders(crossings);
  if (candidates.empty()) return {};
  const auto cost_of = [&](const Ints& perm) {
    Cost cost;
    for (const Crossing& crossing : crossings) add_cost(crossing, perm, cost);
    return cost;
  };
  Ints best;
  Cost least = cost_of(identity_order(group.front()->output()->rank()));
  for (const Ints& order : candidates) {
    if (const Cost cost = cost_of(order); cost.improves_on(least)) {
      best = order;
      least = cost;
    }
  }
  return best;
}

/// Puts the node between transposes, which merge at once with those beside them, so that the next group is
/// judged by the transposes that will stay.
void reorder(Graph& graph, Node* node, const Ints& perm) {
  Builder builder(graph, node);
  std::vector<Value*> operands;
  for (Value* operand : node->inputs()) {
    operands.push_back(has_order(operand) ? transposed(builder, operand, perm) : operand);
  }
  Value* result = builder.add(node->op(), operands, permuted_attributes(node, perm));
  Value* restored = builder.transpose(result, inverse(perm));
  replace(graph, node, restored);
  for (const Use& use : std::vector(restored->uses().begin(), restored->uses().end())) {
    if (use.node == nullptr || use.node->op() != Op::transpose) continue;
    Builder reader(graph, use.node);
    replace(graph, use.node, transposed(reader, restored, use.node->attrs<TransposeAttrs>().perm));
  }
}

}  // namespace

bool cancel_transposes(Graph& graph) {
  bool changed = false;
  for (std::vector<Node*>& group : find_groups(graph)) {
    std::erase_if(group, [](const Node* node) { return node->erased(); });
    const Ints order = choose_order(group);
    if (order.empty()) continue;
    for (Node* node : group) {
      if (!node->erased()) reorder(graph, node, order);
    }
    changed = true;
  }
  return changed;
}

}  // namespace sprat::passes
