#include "backend/quantized_groups.h"

#include <algorithm>

#include "ir/patterns.h"

namespace sprat::backend {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;
using Members = std::vector<const Node*>;

// More than the importer and the passes ever put in a row. The bound keeps the search linear.
constexpr int kMostLinks = 6;
// One for the data's scale, and one for the weight's.
constexpr int kMostScalings = 2;

bool is_op(const Node* node, Op op) { return node != nullptr && node->op() == op; }

// It only carries values between a conversion and its operator.
bool is_link(const Node* node) {
  return is_op(node, Op::reshape) || is_op(node, Op::transpose) || is_op(node, Op::slice) ||
         (is_op(node, Op::cast) && is_float(node->input(0)->dtype()) && is_float(node->output()->dtype()));
}

bool is_static_conversion(const Node* node, Op op) {
  return is_op(node, op) && node->input(1)->constant() && node->input(2)->constant();
}

bool is_product(const Node* node) {
  return is_op(node, Op::matmul) || is_op(node, Op::integer_matmul) || is_op(node, Op::conv);
}

// Each `take` adds the nodes of a pattern if all of it is there, and says whether it was.
class GroupMatch {
 public:
  /// Empty if `node` is no quantised operator.
  static Members around(const Node* node) {
    GroupMatch match(node);
    return match.take_all(node) ? std::move(match.members_) : Members();
  }

 private:
  explicit GroupMatch(const Node* node) : members_{node}, result_(node->output()) {}

  bool take_all(const Node* node) {
    if (node->op() == Op::integer_matmul || node->op() == Op::integer_conv) {
      for (const Value* operand : node->inputs()) take_dynamic_source(operand);
      if (take_conversion_of_sums()) take_bias();
      return members_.size() > 1;
    }
    for (const Value* operand : node->inputs()) take_dequantize(operand, is_product(node));
    if (members_.size() == 1) return false;
    if (is_product(node)) take_bias();
    take_quantizes();
    return true;
  }

  template <class Take>
  bool attempt(const Take& take) {
    const size_t count = members_.size();
    const Value* result = result_;
    if (take()) return true;
    members_.resize(count);
    result_ = result;
    return false;
  }

  // Gives the value that the links start from.
  const Value* take_links_before(const Value* value) {
    for (int i = 0; i < kMostLinks && is_link(value->producer()); ++i) {
      members_.push_back(value->producer());
      value = value->producer()->input(0);
    }
    return value;
  }

  void take_user() {
    members_.push_back(result_->only_user());
    result_ = members_.back()->output();
  }

  void take_links_after() {
    for (int i = 0; i < kMostLinks && is_link(result_->only_user()); ++i) take_user();
  }

  bool take_parameter(const Value* value) {
    return attempt([&] {
      const Node* source = take_links_before(value)->producer();
      members_.push_back(source);
      return is_op(source, Op::dynamic_scale) || is_op(source, Op::dynamic_zero_point);
    });
  }

  // A dynamic parameter, or integers that were quantised with one.
  bool take_dynamic_source(const Value* value) {
    return take_parameter(value) || attempt([&] {
             const Node* source = take_links_before(value)->producer();
             if (!is_op(source, Op::quantize) || !take_parameter(source->input(1))) return false;
             take_parameter(source->input(2));
             members_.push_back(source);
             return true;
           });
  }

  bool take_dequantize(const Value* value, bool may_be_dynamic) {
    return attempt([&] {
      const Node* source = take_links_before(value)->producer();
      members_.push_back(source);
      if (is_static_conversion(source, Op::dequantize)) return true;
      return may_be_dynamic && is_op(source, Op::dequantize) && take_dynamic_source(source->input(0));
    });
  }

  // A constant, a dynamic scale, or the product of two such.
  bool take_scale(const Value* value) {
    const auto take_factor = [&](const Value* factor) {
      return factor->constant() || take_parameter(factor);
    };
    return take_factor(value) || attempt([&] {
             const Node* source = take_links_before(value)->producer();
             members_.push_back(source);
             return is_op(source, Op::mul) && std::ranges::all_of(source->inputs(), take_factor);
           });
  }

  bool take_conversion_of_sums() {
    return attempt([&] {
      take_links_after();
      const Node* user = result_->only_user();
      if (is_op(user, Op::dequantize) && user->input(0) == result_) {
        take_scale(user->input(1));
        take_user();
        return true;
      }
      if (!is_op(user, Op::cast)) return false;
      take_user();
      for (int i = 0; i < kMostScalings; ++i) take_scaling();
      return true;
    });
  }

  bool take_scaling() {
    return attempt([&] {
      take_links_after();
      const Node* user = result_->only_user();
      if (!is_op(user, Op::mul) || !take_scale(other_operand(user, result_))) return false;
      take_user();
      return true;
    });
  }

  bool take_bias() {
    return attempt([&] {
      take_links_after();
      const Node* user = result_->only_user();
      if (!is_op(user, Op::add)) return false;
      const Value* bias = take_links_before(other_operand(user, result_));
      if (is_static_conversion(bias->producer(), Op::dequantize)) {
        members_.push_back(bias->producer());
        bias = bias->producer()->input(0);
      }
      take_user();
      return bias->constant() != nullptr;
    });
  }

  // Only where nothing else reads the floats.
  bool take_quantizes() {
    return attempt([&] {
      take_links_after();
      if (is_op(result_->only_user(), Op::clamp)) take_user();
      take_links_after();
      for (const ir::Use& use : result_->uses()) {
        if (!is_static_conversion(use.node, Op::quantize)) return false;
        members_.push_back(use.node);
      }
      return true;
    });
  }

  Members members_;
  /// Of the last node that was taken after the operator.
  const Value* result_;
};

}  // namespace

std::vector<std::vector<const ir::Node*>> quantized_groups(const ir::Graph& graph) {
  std::vector<Node*> nodes = graph.nodes();
  std::erase_if(nodes, [](const Node* node) { return ir::belongs_to_runtime(node->op()); });
  // Both by the id of a node's result.
  std::vector<size_t> places(graph.value_id_limit());
  std::vector<bool> taken(graph.value_id_limit());
  for (size_t i = 0; i < nodes.size(); ++i) places[nodes[i]->output()->id()] = i;

  std::vector<Members> groups;
  const auto form_group = [&](const Node* node) {
    if (taken[node->output()->id()]) return;
    Members members = GroupMatch::around(node);
    if (members.empty()) return;
    std::ranges::sort(members, {}, [&](const Node* member) { return places[member->output()->id()]; });
    members.erase(std::unique(members.begin(), members.end()), members.end());
    for (const Node* member : members) taken[member->output()->id()] = true;
    groups.push_back(std::move(members));
  };
  for (const Node* node : nodes) {
    if (!is_link(node)) form_group(node);
  }
  // A link that no operator has taken is an operator itself. The last of a chain takes the others.
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (is_link(*node)) form_group(*node);
  }
  return groups;
}

}  // namespace sprat::backend
