#include "backends/cpu/fusion.h"

#include <algorithm>

#include "backends/cpu/ops/elementwise.h"
#include "backends/cpu/ops/epilogue.h"
#include "backends/cpu/ops/narrow_weights.h"
#include "ir/patterns.h"

namespace sprat::cpu {
namespace {

class Fusion {
 public:
  Fusion(const ir::Graph& graph, const KernelSet& kernels)
      : kernels_(kernels),
        nodes_(graph.nodes()),
        last_(graph.value_id_limit()),
        groups_(graph.value_id_limit()),
        unneeded_(graph.value_id_limit()) {}

  std::vector<Group> run() {
    for (const ir::Node* node : nodes_) {
      if (takes_epilogue(*node)) claim_epilogue(node);
    }
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (is_only_inside_weights(*node)) {
        unneeded_[(*node)->output()->id()] = true;
      } else if (last_of(*node) == nullptr) {
        join_chain_or_stand_alone(*node);
      }
    }
    std::vector<Group> ordered;
    for (const ir::Node* node : nodes_) {
      if (last_of(node) == node) ordered.push_back(std::move(group_ending_in(node)));
    }
    return ordered;
  }

 private:
  const ir::Node*& last_of(const ir::Node* node) { return last_[node->output()->id()]; }
  Group& group_ending_in(const ir::Node* node) { return groups_[node->output()->id()]; }

  bool is_only_inside_weights(const ir::Node* node) const {
    const std::span<const ir::Use> uses = node->output()->uses();
    return !uses.empty() && std::ranges::all_of(uses, [&](const ir::Use& use) {
      return use.node != nullptr && (unneeded_[use.node->output()->id()] ||
                                     (use.index == 1 && !nodes_inside_weights(*use.node).empty()));
    });
  }

  void claim_epilogue(const ir::Node* head) {
    Group group = {head};
    EpilogueNodes epilogue(head);
    for (const ir::Node* next = head->output()->only_user();
         next != nullptr && last_of(next) == nullptr && !is_broadcast_to(head->output(), next->output()) &&
         epilogue.extend(next);
         next = next->output()->only_user()) {
      group.push_back(next);
    }
    for (const ir::Node* member : group) last_of(member) = group.back();
    group_ending_in(group.back()) = group;
  }

  // A node joins a chain if every one of its users is in it.
  void join_chain_or_stand_alone(const ir::Node* node) {
    const std::span<const ir::Use> uses = node->output()->uses();
    const ir::Node* last = !uses.empty() && uses[0].node != nullptr ? last_of(uses[0].node) : nullptr;
    const bool joins =
        last != nullptr && has_map_kernel(*node, kernels_) &&
        has_map_kernel(*group_ending_in(last).front(), kernels_) &&
        group_ending_in(last).size() < kMaxChainLength && !is_broadcast_to(node->output(), last->output()) &&
        std::ranges::all_of(uses, [&](const ir::Use& use) { return use.node && last_of(use.node) == last; });
    last_of(node) = joins ? last : node;
    Group& group = group_ending_in(last_of(node));
    group.insert(group.begin(), node);
  }

  const KernelSet& kernels_;
  std::vector<ir::Node*> nodes_;
  // All by the id of a node's result.
  std::vector<const ir::Node*> last_;
  std::vector<Group> groups_;
  std::vector<bool> unneeded_;
};

}  // namespace

std::vector<Group> fuse(const ir::Graph& graph, const KernelSet& kernels) {
  return Fusion(graph, kernels).run();
}

}  // namespace sprat::cpu
