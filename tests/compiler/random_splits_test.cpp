// Split programs against the unsplit graph, through the real runtime.
#include <algorithm>

#include "devices/named_backends.h"
#include "harness/interpret.h"
#include "harness/random_graph.h"
#include "harness/random_split.h"
#include "runtime/fixture.h"

namespace sprat::testing {
namespace {

// It computes through the reference, and decides by the names of nodes.
class ChoosyBackend final : public backend::Backend {
 public:
  ChoosyBackend(std::string name, RandomSplit::Accelerator choices)
      : name_(std::move(name)), choices_(std::move(choices)) {}

  std::string_view name() const override { return name_; }
  backend::Limits limits() const override { return {}; }

  std::optional<std::string> refusal(const ir::Node& node) const override {
    return is_among(node, choices_.refused) ? std::optional("it is on the list") : std::nullopt;
  }

  std::vector<backend::Group> groups(const ir::Graph& graph) const override {
    std::vector<backend::Group> groups;
    for (const RandomSplit::Names& members : choices_.groups) {
      backend::Group& group = groups.emplace_back();
      for (const ir::Node* node : graph.nodes()) {
        if (!is_among(*node, members)) continue;
        group.nodes.push_back(node);
        if (!group.refusal) group.refusal = refusal(*node);
      }
    }
    return groups;
  }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision /*precision*/) const override {
    for (const ir::Graph& part : parts) {
      for (const ir::Node* node : part.nodes()) EXPECT_EQ(refusal(*node), std::nullopt);
    }
    return plain_->compile(std::move(parts), pool, backend::Precision::fp32);
  }

 private:
  static bool is_among(const ir::Node& node, const RandomSplit::Names& names) {
    return std::ranges::count(names, node.origin.sources().at(0).name) > 0;
  }

  std::string name_;
  RandomSplit::Accelerator choices_;
  std::unique_ptr<backend::Backend> plain_ = reference::make_backend();
};

TEST(RandomSplits, GiveTheBitsOfTheUnsplitGraph) {
  ThreadPool pool(1);
  const uint64_t count = random_graph_count(1'000);
  size_t parts = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    const RandomSplit split = random_split(seed, {.accelerators = 1 + seed % 2});
    std::vector<std::shared_ptr<const backend::Backend>> backends;
    for (const RandomSplit::Accelerator& choices : split.accelerators) {
      backends.push_back(std::make_shared<ChoosyBackend>(cat("accelerator", backends.size()), choices));
    }
    backends.push_back(reference::make_backend());
    partition::Placement placement;
    for (const RandomSplit::Names& members : split.users_groups) {
      placement.groups.push_back({cat("group", placement.groups.size())});
      for (const std::string& member : members) placement.groups.back().members.push_back({member});
    }

    const auto program = compiler::compile(split.graph.clone(), backends, pool,
                                           {.optimize = false, .wishes = {placement, split.names, backends}});
    const Tensors inputs = random_inputs(split.graph, {}, seed);
    ASSERT_TRUE(identical(runtime::Session(program, pool).run(inputs), interpret(split.graph, inputs)))
        << "seed " << seed;
    parts += program->parts().size();
  }
  EXPECT_GT(parts, 2 * count);
}

// With the passes, a limit on rank, fences around pinned nodes, and the CPU as the fallback.
TEST(RandomSplits, OfOptimisedLayersAgreeWithTheInterpreter) {
  ThreadPool pool(1);
  const uint64_t count = random_graph_count(200);
  size_t parts = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    ir::Graph graph = random_graph(seed);
    const std::vector<ir::Node*> nodes = graph.nodes();
    if (nodes.empty()) continue;
    std::vector<std::string> names;
    for (ir::Node* node : nodes)
      node->origin = ir::Origin({"Node", names.emplace_back(cat("n", names.size()))});
    const reference::Abilities abilities = {.limits = {.max_rank = 3 + static_cast<int64_t>(seed % 3)},
                                            .refused = {nodes[seed % nodes.size()]->op()}};
    const std::vector<std::shared_ptr<const backend::Backend>> backends = {reference::make_backend(abilities),
                                                                           devices::backend_named("cpu")};
    const partition::Placement placement = {.pins = {{{names[seed / 3 % names.size()]}, "cpu"}}};

    const auto program =
        compiler::compile(graph.clone(), backends, pool, {.wishes = {placement, names, backends}});
    const Tensors inputs = random_graph_inputs(graph, seed);
    ASSERT_TRUE(agree(runtime::Session(program, pool).run(inputs), interpret(graph, inputs)))
        << "seed " << seed;
    parts += program->parts().size();
  }
  EXPECT_GT(parts, 2 * count);
}

}  // namespace
}  // namespace sprat::testing
