// Follows the arithmetic that exporters do on shapes, so that it ends up as Dims and not as tensor work.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"

namespace sprat::onnx {

/// One element of a tracked value. The denominator is 1 except for floats, and a boolean is 0 or 1.
struct Fraction {
  ir::Dim numerator;
  ir::Dim denominator = 1;
};
using Elements = std::vector<Fraction>;

/// Floats are followed only through steps that do not round while the sizes are below 2^24.
class SizeTracker {
 public:
  /// A list of pads at the highest rank has 24.
  static constexpr int64_t kMaxElements = 64;

  /// `outer` is that of the graph around a region, and outlives this one.
  explicit SizeTracker(const SizeTracker* outer) : outer_(outer) {}

  /// Those of a recorded value or a small constant.
  std::optional<Elements> elements(const ir::Value* value) const;
  /// Those of the node's result, if they follow from its operands'.
  std::optional<Elements> derive(const ir::Node& node) const;
  void record(const ir::Value* value, Elements elements) { values_[value] = std::move(elements); }

  /// Says that `size` is a tensor's, so it is not negative even if its expression could be.
  void note_size(const ir::Dim& size);
  bool never_negative(const ir::Dim& dim) const;

  // Each is 1 if it holds, else 0.
  ir::Dim is_negative(const ir::Dim& dim) const;
  ir::Dim is_less(const ir::Dim& a, const ir::Dim& b) const;
  ir::Dim is_equal(const ir::Dim& a, const ir::Dim& b) const { return 1 - is_less(a, b) - is_less(b, a); }

 private:
  struct DimHash {
    size_t operator()(const ir::Dim& dim) const { return dim.hash(); }
  };

  std::optional<ir::Dim> truncated_quotient(const ir::Dim& a, const ir::Dim& b) const;
  std::optional<Fraction> apply_unary(ir::Op op, const Fraction& x, DType result) const;
  std::optional<Fraction> apply_binary(ir::Op op, const Fraction& a, const Fraction& b, DType result) const;
  std::optional<Elements> derive_elementwise(const ir::Node& node,
                                             const std::vector<Elements>& operands) const;
  std::optional<Elements> derive_reduction(const ir::Node& node, const Elements& operand) const;

  const SizeTracker* outer_;
  std::unordered_map<const ir::Value*, Elements> values_;
  std::unordered_set<ir::Dim, DimHash> sizes_;
};

}  // namespace sprat::onnx
