#include "passes/axis_map.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "passes/permutation.h"

namespace sprat::passes {

using namespace ir;

namespace {

using Factor = AxisMap::Factor;
using Factors = std::vector<Factor>;

/// Splits factors until each axis of `shape` is a row of whole ones, and gives the index at which each row
/// starts, then the number of factors.
std::optional<Ints> cut(Factors& factors, const Shape& shape) {
  Ints starts = {0};
  int64_t next = 0;
  for (Dim missing : shape) {
    for (; missing != 1; ++next) {
      if (next == std::ssize(factors)) return std::nullopt;
      const Factor factor = factors[next];
      if (const auto still_missing = exact_quotient(missing, factor.size)) {
        missing = *still_missing;
      } else if (const auto excess = exact_quotient(factor.size, missing)) {
        for (Factor& other : factors) other.place += other.place > factor.place ? 1 : 0;
        factors[next].size = std::exchange(missing, 1);
        factors.insert(factors.begin() + next + 1, {*excess, factor.place + 1});
      } else {
        return std::nullopt;
      }
    }
    starts.push_back(next);
  }
  return next == std::ssize(factors) ? std::optional(starts) : std::nullopt;
}

void join_neighbours(Factors& factors) {
  for (int64_t index = std::ssize(factors) - 1; index > 0; --index) {
    const Factor second = factors[index];
    if (factors[index - 1].place + 1 != second.place) continue;
    factors[index - 1].size = factors[index - 1].size * second.size;
    factors.erase(factors.begin() + index);
    for (Factor& other : factors) other.place -= other.place > second.place ? 1 : 0;
  }
}

/// The transpose of `shape` that sorts the factors by their place and leaves unit axes where they are, if
/// no axis has to be split for that.
std::optional<Ints> sorting_order(Factors factors, const Shape& shape) {
  const auto starts = cut(factors, shape);
  if (!starts) return std::nullopt;
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t count = (*starts)[axis + 1] - (*starts)[axis];
    if (count > 1) return std::nullopt;
    if (count == 1) axes.push_back(axis);
  }
  Ints perm = identity_order(std::ssize(shape));
  for (size_t index = 0; index < axes.size(); ++index) perm[axes[factors[index].place]] = axes[index];
  return perm;
}

/// `perm` with the unit axes moved so that it turns `source` into `target`, if that is all it takes.
std::optional<Ints> with_units_placed(const Ints& perm, const Shape& source, const Shape& target) {
  if (source.size() != target.size()) return std::nullopt;
  Ints units;
  Ints others;
  for (auto axis = perm.rbegin(); axis != perm.rend(); ++axis) {
    (source[*axis] == 1 ? units : others).push_back(*axis);
  }
  Ints result;
  for (const Dim& size : target) {
    Ints& axes = size == 1 ? units : others;
    if (axes.empty() || source[axes.back()] != size) return std::nullopt;
    result.push_back(axes.back());
    axes.pop_back();
  }
  return result;
}

/// With an axis for each factor.
LayoutPlan plan_of(const Factors& factors, const Shape& after) {
  LayoutPlan plan{.before = Shape(factors.size()), .after = after};
  for (const Factor& factor : factors) {
    plan.before[factor.place] = factor.size;
    plan.perm.push_back(factor.place);
  }
  return plan;
}

}  // namespace

bool is_layout(const Node* node) {
  return node != nullptr && (node->op() == Op::reshape || node->op() == Op::transpose);
}

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  if (a == b) return Dim(1);
  if (a == 0 || b == 0) return std::nullopt;
  Dim quotient = floor_div(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

double typical_count(const Shape& shape) {
  constexpr double kTypicalSize = 64;  // Between the usual batches and the usual lengths.
  double count = 1;
  for (const Dim& size : shape)
    count *= size.is_constant() ? static_cast<double>(size.value()) : kTypicalSize;
  return count;
}

std::optional<int64_t> Unfolding::source_axis(int64_t axis) const {
  return starts[axis + 1] == starts[axis] + 1 ? std::optional(perm[starts[axis]]) : std::nullopt;
}

bool AxisMap::apply(const Node& node) {
  if (node.op() == Op::transpose) return transpose(node.attrs<TransposeAttrs>().perm);
  shape_ = node.attrs<ShapeAttrs>().shape;
  return true;
}

bool AxisMap::transpose(const Ints& perm) {
  if (!moves_data()) {
    // Any cut fits data that is still in order, even one whose sizes equal the source's only at run time.
    factors_.clear();
    for (const Dim& size : shape_) {
      if (size != 1) factors_.push_back({size, std::ssize(factors_)});
    }
  }
  const auto starts = cut(factors_, shape_);
  if (!starts) return false;
  Factors moved;
  for (const int64_t axis : perm) {
    moved.insert(moved.end(), factors_.begin() + (*starts)[axis], factors_.begin() + (*starts)[axis + 1]);
  }
  join_neighbours(moved);
  factors_ = std::move(moved);
  shape_ = permute(shape_, perm);
  return true;
}

LayoutPlan AxisMap::plan(int64_t max_rank) const {
  if (!moves_data()) return {shape_, identity_order(std::ssize(shape_)), shape_};

  // The same mapping seen from the source: its factors in order, each with the place that it goes to.
  Factors forward(factors_.size());
  for (int64_t index = 0; index < std::ssize(factors_); ++index) {
    forward[factors_[index].place] = {factors_[index].size, index};
  }
  const auto from_source = std::ssize(source_) <= max_rank ? sorting_order(forward, source_) : std::nullopt;
  if (from_source) {
    if (auto perm = with_units_placed(*from_source, source_, shape_))
      return {source_, std::move(*perm), shape_};
  }
  if (const auto back = std::ssize(shape_) <= max_rank ? sorting_order(factors_, shape_) : std::nullopt)
    return {permute(shape_, *back), inverse(*back), shape_};
  if (from_source) return {source_, *from_source, shape_};
  return lowest_plan();
}

LayoutPlan AxisMap::lowest_plan() const { return plan_of(factors_, shape_); }

std::optional<Unfolding> AxisMap::unfold(const Shape& shape) const {
  const int64_t rank = std::ssize(shape);
  if (!moves_data()) return Unfolding{shape, identity_order(rank), identity_order(rank + 1)};
  Factors factors = factors_;
  auto starts = cut(factors, shape);
  if (!starts) return std::nullopt;
  LayoutPlan plan = plan_of(factors, shape);
  return Unfolding{std::move(plan.before), std::move(plan.perm), std::move(*starts)};
}

}  // namespace sprat::passes
