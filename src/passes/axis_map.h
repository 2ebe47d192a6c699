// Any chain of reshapes and transposes as one mapping of axes.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

/// Whether AxisMap::apply takes it; null is allowed.
bool is_layout(const ir::Node* node);

/// A reshape, a transpose and a reshape, any of which may change nothing.
struct LayoutPlan {
  ir::Shape before;
  ir::Ints perm;
  ir::Shape after;
};

/// Cuts the source into the fewest axes that the chain never takes apart, and tracks their order.
class AxisMap {
 public:
  explicit AxisMap(const ir::Shape& source) : source_(source), shape_(source) {}

  /// These give false, and spoil the map, where the chain is no longer one transpose between reshapes:
  /// [2,3] transposed, reshaped to [2,3] and transposed again is not.
  [[nodiscard]] bool apply(const ir::Node& node);
  [[nodiscard]] bool transpose(const ir::Ints& perm);

  bool moves_data() const { return factors_.size() > 1; }
  bool changes_nothing() const { return !moves_data() && shape_ == source_; }

  /// A plan with as few working steps as there can be.
  LayoutPlan plan() const;

  struct Factor {
    ir::Dim size;
    /// Its index in the source's order.
    int64_t place = 0;
  };

 private:
  ir::Shape source_;
  ir::Shape shape_;
  /// In their present order. None has size 1, and none follows its neighbour in the source as well.
  std::vector<Factor> factors_;
};

}  // namespace sprat::passes
