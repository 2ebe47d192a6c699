// Where the user wants nodes to run, in the names of their model.
#pragma once

#include <string>
#include <vector>

namespace sprat::partition {

/// A node's name, or else a pattern in which `*` stands for any text and `?` for any one character. It takes
/// in every node that stands for a node of the model with such a name.
struct NodePattern {
  std::string text;
  /// Where the user wrote it, such as "groups.json, line 3". Errors begin with it.
  std::string place;
};

/// Nodes that run in one part, or all stay out of a back end.
struct UserGroup {
  std::string name;
  std::vector<NodePattern> members;
};

struct NodeRule {
  NodePattern nodes;
  std::string backend;
};

struct Placement {
  std::vector<UserGroup> groups;
  /// These nodes run on that back end, or the compile fails.
  std::vector<NodeRule> pins;
  /// These nodes do not run on that back end.
  std::vector<NodeRule> exclusions;
  /// The products of these nodes are not rounded to bfloat16, and no back end that holds float16 gets them.
  std::vector<NodePattern> kept_in_fp32;
  /// Delegates even the parts that are too small to repay their transfers.
  bool keep_small_parts = false;
  /// The model is a piece of the one that the patterns were written for, so some may match nothing.
  bool is_for_excerpt = false;
};

}  // namespace sprat::partition
