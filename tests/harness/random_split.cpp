#include "harness/random_split.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/text.h"
#include "ir/builder.h"

namespace sprat::testing {
namespace {

class SplitMaker {
 public:
  explicit SplitMaker(uint64_t seed) : random_(seed) {}

  RandomSplit make(const RandomSplitOptions& options) && {
    for (size_t inputs = 1 + below(3); inputs > 0; --inputs) {
      values_.push_back(split_.graph.add_input({DType::f32, {2, 3}}, cat('x', values_.size())));
    }
    const size_t count = options.fewest_nodes + below(options.most_nodes - options.fewest_nodes + 1);
    // From chains to wide graphs.
    const size_t reach = 2 + below(count);
    for (size_t i = 0; i < count; ++i) add_node(reach);
    nodes_ = split_.graph.nodes();
    for (const ir::Node* node : nodes_) {
      if (node->output()->uses().empty() || below(10) == 0) split_.graph.add_output(node->output());
    }

    for (size_t i = 0; i < options.accelerators; ++i) {
      RandomSplit::Accelerator& accelerator = split_.accelerators.emplace_back();
      // Earlier ones refuse more, to leave something for each of the later ones.
      const size_t percent = 10 + below(50) + (i + 1 < options.accelerators ? 20 : 0);
      for (const std::string& name : split_.names) {
        if (below(100) < percent) accelerator.refused.push_back(name);
      }
      accelerator.groups = groups(accelerator.refused);
    }
    if (options.accelerators > 0) split_.users_groups = groups(split_.accelerators[0].refused);
    return std::move(split_);
  }

 private:
  // The standard's distributions differ between libraries.
  size_t below(size_t limit) { return random_() % limit; }

  void add_node(size_t reach) {
    using enum ir::Op;
    constexpr std::array kUnary = {neg, abs, sin, cos, tanh, sigmoid};
    constexpr std::array kBinary = {add, sub, min, max};
    const auto operand = [&] { return values_[values_.size() - 1 - below(std::min(reach, values_.size()))]; };
    const bool binary = below(2) == 0;
    const ir::Op op = binary ? kBinary[below(kBinary.size())] : kUnary[below(kUnary.size())];
    const std::string& name = split_.names.emplace_back(cat('n', split_.names.size()));
    ir::Builder builder(split_.graph, ir::Origin({std::string(to_string(op)), name}));
    std::vector<ir::Value*> operands = {operand()};
    if (binary) {
      operands.push_back(below(8) == 0 ? builder.scalar(DType::f32, static_cast<double>(below(8)) / 4)
                                       : operand());
    }
    values_.push_back(builder.add(op, std::move(operands)));
    values_.back()->name = name;
  }

  /// Some follow edges, as patterns do, and some are strewn. Most avoid `refused`, or few could be kept.
  std::vector<RandomSplit::Names> groups(const RandomSplit::Names& refused) {
    std::vector<RandomSplit::Names> groups;
    for (size_t count = below(2 + nodes_.size() / 5); count > 0; --count) {
      const bool follows_edges = below(2) == 0;
      const bool avoids_refused = below(8) != 0;
      RandomSplit::Names group;
      const ir::Node* node = nullptr;
      for (size_t size = 2 + below(3); size > 0; --size) {
        node = node && follows_edges ? node->input(below(node->inputs().size()))->producer() : nullptr;
        if (!node) node = nodes_[below(nodes_.size())];
        const std::string& name = node->output()->name;
        if (avoids_refused && std::ranges::count(refused, name) > 0) continue;
        if (std::ranges::count(group, name) == 0) group.push_back(name);
      }
      if (!group.empty()) groups.push_back(std::move(group));
    }
    return groups;
  }

  std::mt19937_64 random_;
  RandomSplit split_;
  std::vector<ir::Value*> values_;
  std::vector<ir::Node*> nodes_;
};

}  // namespace

RandomSplit random_split(uint64_t seed, const RandomSplitOptions& options) {
  return SplitMaker(seed).make(options);
}

}  // namespace sprat::testing
