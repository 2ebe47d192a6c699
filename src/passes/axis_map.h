// Any chain of reshapes and transposes as one mapping of axes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace sprat::passes {

/// Whether AxisMap::apply takes it; null is allowed.
bool is_layout(const ir::Node* node);

/// `a / b` if that is known to leave nothing over. It never divides at run time, where `b` may be 0.
std::optional<ir::Dim> exact_quotient(const ir::Dim& a, const ir::Dim& b);

/// The number of elements, with a guess for each size that only a run knows: for comparing costs.
double typical_count(const ir::Shape& shape);

/// A reshape, a transpose and a reshape, any of which may change nothing.
struct LayoutPlan {
  ir::Shape before;
  ir::Ints perm;
  ir::Shape after;
};

/// A mapping as a transpose that is fine enough for each axis of a given result to be a row of its axes.
struct Unfolding {
  ir::Shape source;
  ir::Ints perm;
  /// Where in `perm` each row starts, then the rank.
  ir::Ints starts;

  /// The axis of `source` that becomes `axis` of the result, if it is just one.
  std::optional<int64_t> source_axis(int64_t axis) const;
};

/// Cuts the source into the fewest axes that the chain never takes apart, and tracks their order.
class AxisMap {
 public:
  explicit AxisMap(const ir::Shape& source) : source_(source), shape_(source) {}

  /// These give false, and spoil the map, where the chain is no longer one transpose between reshapes:
  /// [2,3] transposed, reshaped to [2,3] and transposed again is not.
  [[nodiscard]] bool apply(const ir::Node& node);
  [[nodiscard]] bool transpose(const ir::Ints& perm);
  void reshape(ir::Shape shape) { shape_ = std::move(shape); }

  const ir::Shape& shape() const { return shape_; }
  bool moves_data() const { return factors_.size() > 1; }
  bool changes_nothing() const { return !moves_data() && shape_ == source_; }

  /// A plan with as few working steps as there can be, of those that transpose at most `max_rank` axes. If
  /// there is none, the plan of the lowest rank.
  LayoutPlan plan(int64_t max_rank = ir::kMaxRank) const;
  /// For a map that moves data.
  LayoutPlan lowest_plan() const;

  /// For the result reshaped to `shape`; nothing if that cuts across the factors.
  std::optional<Unfolding> unfold(const ir::Shape& shape) const;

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
