#include "partition/scene.h"

#include <algorithm>

#include "harness/errors.h"
#include "ir/builder.h"

namespace sprat::testing {
namespace {

Names words_of(std::string_view text, char separator = ' ') {
  Names words;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    words.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

void collect_names(const ir::Graph& graph, Names& names) {
  for (const ir::Node* node : graph.nodes()) {
    for (const ir::SourceNode& source : node->origin.sources()) names.push_back(source.name);
    for (const ir::Graph& region : node->regions()) collect_names(region, names);
  }
}

std::string names_in_words(std::span<const ir::Node* const> nodes) {
  Names names;
  for (const ir::Node* node : nodes) names.push_back(node_name(*node));
  return join(names, " ");
}

std::string units_in_words(std::span<const partition::Unit> units, backend::Backends backends) {
  Names words;
  for (const partition::Unit& unit : units) {
    const std::string nodes = names_in_words(unit.nodes);
    Names regions;
    for (const auto& region : unit.regions) regions.push_back(units_in_words(region, backends));
    words.push_back(unit.backend ? cat(backends[*unit.backend]->name(), '[', nodes, ']') : nodes);
    if (!regions.empty()) words.back() += cat('{', join(regions, " | "), '}');
  }
  return join(words, " ");
}

}  // namespace

std::string node_name(const ir::Node& node) {
  const std::string text = to_string(node.origin);
  const size_t start = text.find('"') + 1;
  return text.substr(start, text.size() - 1 - start);
}

ir::Graph sketch(std::string_view text) {
  ir::Graph graph;
  std::unordered_map<std::string, ir::Value*> values;
  for (const std::string& word : words_of(text)) {
    const Names sides = words_of(word, ':');
    std::vector<ir::Value*> operands;
    for (const std::string& name : words_of(sides.at(1), ',')) {
      ir::Value*& value = values[name];
      if (!value) value = graph.add_input({DType::f32, {4}}, name);
      operands.push_back(value);
    }
    const ir::Op op = operands.size() == 1 ? ir::Op::neg : ir::Op::add;
    values[sides[0]] = ir::Builder(graph, ir::Origin({"Op", sides[0]})).add(op, std::move(operands));
  }
  for (const ir::Node* node : graph.nodes()) {
    if (node->output()->uses().empty()) graph.add_output(node->output());
  }
  return graph;
}

std::optional<std::string> FakeBackend::refusal(const ir::Node& node) const {
  questions.push_back(node_name(node));
  return refused.contains(questions.back()) ? std::optional<std::string>("no kernel") : std::nullopt;
}

std::vector<backend::Group> FakeBackend::groups(const ir::Graph& graph) const {
  if (own_groups.empty()) return {};
  std::unordered_map<std::string, const ir::Node*> nodes;
  for (const ir::Node* node : graph.nodes()) nodes[node_name(*node)] = node;
  std::vector<backend::Group> found;
  for (const NamedGroup& group : own_groups) {
    if (!nodes.contains(group.members[0])) continue;
    found.push_back({.refusal = group.refusal});
    for (const std::string& name : group.members) found.back().nodes.push_back(nodes.at(name));
  }
  return found;
}

std::unique_ptr<const backend::Context> FakeBackend::compile(std::vector<ir::Graph> /*parts*/,
                                                             ThreadPool& /*pool*/,
                                                             backend::Precision /*precision*/) const {
  internal_error("partitioning compiles nothing");
}

Scene::Scene(ir::Graph source, std::string_view backends) : graph(std::move(source)) {
  for (const std::string& name : words_of(backends)) {
    backends_.push_back(fakes_.emplace_back(std::make_shared<FakeBackend>(name)));
  }
}

Scene& Scene::refuses(std::string_view name, std::string_view names) {
  for (const std::string& node : words_of(names)) backend(name).refused.insert(node);
  return *this;
}

Scene& Scene::own_group(std::string_view name, std::string_view names, std::optional<std::string> refusal) {
  backend(name).own_groups.push_back({words_of(names), std::move(refusal)});
  return *this;
}

Scene& Scene::group(std::string name, std::string_view patterns) {
  const std::string place = next_place();
  placement.groups.push_back({.name = std::move(name)});
  for (const std::string& pattern : words_of(patterns))
    placement.groups.back().members.push_back({pattern, place});
  return *this;
}

Scene& Scene::pin(std::string pattern, std::string backend) {
  placement.pins.push_back({{std::move(pattern), next_place()}, std::move(backend)});
  return *this;
}

Scene& Scene::exclude(std::string pattern, std::string backend) {
  placement.exclusions.push_back({{std::move(pattern), next_place()}, std::move(backend)});
  return *this;
}

FakeBackend& Scene::backend(std::string_view name) {
  return **std::ranges::find(fakes_, name, &FakeBackend::name);
}

partition::Wishes Scene::wishes() const {
  Names names;
  if (lines_ > 0) collect_names(graph, names);
  return {placement, names, backends_};
}

const partition::Partition& Scene::run() {
  for (const auto& fake : fakes_) fake->questions.clear();
  result_ = partition::partition(graph, backends_, wishes());
  return result_;
}

std::string Scene::units() { return units_in_words(run().units, backends_); }

std::string Scene::error() {
  return error_of([&] { run(); });
}

std::string Scene::refusal(std::string_view name, std::string_view backend) const {
  for (const partition::Refusal& one : result_.refusals) {
    if (node_name(*one.node) == name && backends_[one.backend]->name() == backend) return one.reason;
  }
  return {};
}

Names Scene::broken_groups() const {
  Names groups;
  for (const partition::BrokenGroup& one : result_.broken_groups) {
    groups.push_back(cat(one.name, " on ", backends_[one.backend]->name(), ": ", names_in_words(one.path)));
  }
  return groups;
}

std::string Scene::next_place() { return cat("line ", ++lines_); }

}  // namespace sprat::testing
