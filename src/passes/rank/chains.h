// Which nodes rank reduction folds into views.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

/// Whether an operand or a result has more than `limit` axes.
bool exceeds_rank(const ir::Node* node, int64_t limit);

/// A chain is a connected set of reshapes, transposes, slices and conversions. One node above the limit draws
/// its whole chain in, since the transposes on either side may merge with its own.
class Chains {
 public:
  Chains(const ir::Graph& graph, int64_t limit);

  /// For a node that the graph had when this was made.
  bool contains(const ir::Node* node) const;

  /// Whether the readers of `value` are better off with a transpose each, of just the part that they read,
  /// than with `steps` transposes of the whole.
  bool is_read_in_parts(const ir::Value* value, size_t steps) const;

 private:
  struct Entry {
    /// The first value that the chain made, or -1 outside chains.
    int64_t root = -1;
    /// Of a root.
    bool is_high = false;
    /// The share of the value that each reader needs, added up.
    double share = 0;
    /// The readers that have no transpose of their own, with which one could merge.
    int64_t plain_readers = 0;
  };
  std::vector<Entry> entries_;
};

}  // namespace sprat::passes
