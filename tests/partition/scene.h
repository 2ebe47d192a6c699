// A graph, fake back ends and a user's wishes, all by node names.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "partition/partition.h"

namespace sprat::testing {

using Names = std::vector<std::string>;

/// The name of its first source.
std::string node_name(const ir::Node& node);

/// "a:x u:a y:a,u" is three nodes, each with its operands. An operand that is no node is an input.
ir::Graph sketch(std::string_view text);

class FakeBackend : public backend::Backend {
 public:
  struct NamedGroup {
    Names members;
    std::optional<std::string> refusal;
  };

  explicit FakeBackend(std::string name) : name_(std::move(name)) {}

  std::string_view name() const override { return name_; }
  backend::Limits limits() const override { return {}; }
  backend::Overhead overhead() const override { return cost; }
  std::optional<std::string> refusal(const ir::Node& node) const override;
  std::vector<backend::Group> groups(const ir::Graph& graph) const override;
  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& pool,
                                                  backend::Precision precision) const override;

  std::unordered_set<std::string> refused;
  std::vector<NamedGroup> own_groups;
  backend::Overhead cost;
  /// The nodes that it was asked about.
  mutable Names questions;

 private:
  std::string name_;
};

class Scene {
 public:
  /// The back ends are named in order of preference, and each takes every node until told otherwise.
  explicit Scene(ir::Graph source, std::string_view backends = "npu cpu");

  // Lists of names are separated by spaces.
  Scene& refuses(std::string_view backend, std::string_view names);
  Scene& own_group(std::string_view backend, std::string_view names, std::optional<std::string> refusal = {});
  /// The user's rules stand on "line 1", "line 2"... in the order of these calls.
  Scene& group(std::string name, std::string_view patterns);
  Scene& pin(std::string pattern, std::string backend);
  Scene& exclude(std::string pattern, std::string backend);

  FakeBackend& backend(std::string_view name);
  partition::Wishes wishes() const;
  const partition::Partition& run();
  /// Runs it, and gives such as "npu[a] cpu[u] y{npu[b] | npu[c]}", where y is the runtime's.
  std::string units();
  std::string error();
  /// After a run; empty if there is none.
  std::string refusal(std::string_view name, std::string_view backend) const;
  /// After a run, each as "name on npu: a u b".
  Names broken_groups() const;

  ir::Graph graph;
  partition::Placement placement;

 private:
  std::string next_place();

  std::vector<std::shared_ptr<FakeBackend>> fakes_;
  std::vector<std::shared_ptr<const backend::Backend>> backends_;
  int lines_ = 0;
  partition::Partition result_;
};

}  // namespace sprat::testing
