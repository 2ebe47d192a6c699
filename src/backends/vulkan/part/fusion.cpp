#include "backends/vulkan/part/fusion.h"

#include <algorithm>
#include <map>
#include <set>

#include "backend/flops.h"
#include "backends/vulkan/part/fused_product.h"
#include "base/signal.h"
#include "ir/patterns.h"

namespace sprat::vulkan {
namespace {

using ir::Node;
using ir::Value;

class Fusion {
 public:
  explicit Fusion(ir::Graph& graph)
      : nodes_(graph.nodes()), positions_(graph.value_id_limit()), is_taken_(graph.value_id_limit()) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      positions_[nodes_[i]->output()->id()] = i;
      std::optional<Step> step = fused_product(graph, *nodes_[i], is_taken_);
      if (!step) continue;
      for (const Node* node : step->nodes) is_taken_[node->output()->id()] = true;
      const Node* last = step->nodes.back();
      products_.emplace(last, std::move(*step));
    }
    is_needed_.resize(graph.value_id_limit());
    for (const Value* output : graph.outputs()) is_needed_[output->id()] = true;
  }

  // From the end, so that a dequantise which only products read is never computed.
  std::vector<Step> run() && {
    std::vector<Step> steps;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      check_signal();
      if (!is_needed_[(*node)->output()->id()]) continue;
      const auto found = products_.find(*node);
      Step& step = steps.emplace_back(found != products_.end() ? std::move(found->second)
                                                               : Step{.nodes = chain_ending_in(*node)});
      for (const Value* operand : operands_of(step)) is_needed_[operand->id()] = true;
      for (const Node* member : step.nodes) step.origin = step.origin.merged(member->origin);
      step.flops = backend::flops_of(*step.nodes[0]);
    }
    std::reverse(steps.begin(), steps.end());
    return steps;
  }

 private:
  static bool is_in(const std::vector<const Node*>& chain, const Node* node) {
    return std::ranges::count(chain, node) > 0;
  }

  static std::set<const Value*> operands_of(const Step& step) {
    std::set<const Value*> operands;
    if (const std::optional<FusedProduct>& p = step.product) {
      operands = {p->a, p->b, p->a_zero, p->b_zero, p->scale, p->bias, p->residual};
      operands.erase(nullptr);
      return operands;
    }
    for (const Node* node : step.nodes) operands.insert(node->inputs().begin(), node->inputs().end());
    for (const Node* node : step.nodes) operands.erase(node->output());
    return operands;
  }

  static bool fits_registers(const std::vector<const Node*>& chain) {
    const std::set<const Value*> operands = operands_of({.nodes = chain});
    const auto numbers = std::ranges::count_if(operands, is_number);
    const auto clamps = std::ranges::count(chain, ir::Op::clamp, &Node::op);
    return chain.size() <= code::kChainLength && std::ssize(operands) - numbers <= code::kChainTensors &&
           numbers + 2 * clamps <= code::kChainNumbers;
  }

  // A divisor must lie in memory, to be checked for zeros.
  bool can_join(const Node* node, const std::vector<const Node*>& chain) const {
    return node && ir::is_elementwise(node->op()) && !is_taken_[node->output()->id()] &&
           !is_in(chain, node) && !is_broadcast_to(node->output(), chain[0]->output()) &&
           std::ranges::all_of(node->output()->uses(), [&](const ir::Use& use) {
             return is_in(chain, use.node) && !(use.index == 1 && divides_integers(*use.node));
           });
  }

  std::vector<const Node*> chain_ending_in(const Node* last) const {
    std::vector<const Node*> chain = {last};
    for (size_t next = 0; ir::is_elementwise(last->op()) && next < chain.size(); ++next) {
      for (const Value* operand : chain[next]->inputs()) {
        if (!can_join(operand->producer(), chain)) continue;
        chain.push_back(operand->producer());
        if (!fits_registers(chain)) chain.pop_back();
      }
    }
    std::ranges::sort(chain, {}, [&](const Node* node) { return positions_[node->output()->id()]; });
    return chain;
  }

  std::vector<Node*> nodes_;
  std::map<const Node*, Step> products_;
  // These go by the id of a node's result.
  std::vector<size_t> positions_;
  std::vector<bool> is_taken_;
  std::vector<bool> is_needed_;
};

}  // namespace

std::vector<Step> fuse(ir::Graph& graph) { return Fusion(graph).run(); }

}  // namespace sprat::vulkan
