// A graph with the names under which its user knows it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace sprat::ir {

/// An input or output, as the model declares it.
struct Port {
  std::string name;
  /// One an axis: what the model calls a dynamic size, else empty. Only for showing.
  std::vector<std::string> axis_names;
  /// What the tensor stands for, where the graph has no such type. Empty for a plain tensor.
  std::string form;
};

struct Model {
  /// Each size of an input is a constant or a bare symbol.
  Graph graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// How often the source model uses each of its operators.
  std::map<std::string, int64_t> operator_counts;
  /// Of all the source model's nodes, those that were folded away too.
  std::vector<std::string> node_names;
};

}  // namespace sprat::ir
