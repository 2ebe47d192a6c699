// Which nodes rank reduction folds into views.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

/// Whether an operand or a result has more than `limit` axes.
bool exceeds_rank(const ir::Node* node, int64_t limit);

/// The axis on which each reader of `value` picks one index with a slice, if there is one.
std::optional<int64_t> picked_axis(const ir::Value* value);

/// A chain is a connected set of reshapes, transposes, slices and conversions. One node above the limit draws
/// its whole chain in, since the transposes on either side may merge with its own.
class Chains {
 public:
  Chains(const ir::Graph& graph, int64_t limit);

  /// For a node that the graph had when this was made.
  bool contains(const ir::Node* node) const;

  /// Whether the readers of a value in a chain are slices, which together take no more than the whole.
  bool is_read_in_parts(const ir::Value* value) const;
  /// How many of them have no transpose of their own, with which one before them could merge.
  int64_t plain_readers(const ir::Value* value) const { return entries_[value->id()].plain_readers; }

 private:
  struct Entry {
    /// The first value that the chain made, or -1 outside chains.
    int64_t root = -1;
    /// Of a root.
    bool is_high = false;
    /// The share of the value that each reader needs, added up.
    double share = 0;
    int64_t plain_readers = 0;
  };
  std::vector<Entry> entries_;
};

}  // namespace sprat::passes
