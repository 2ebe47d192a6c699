// Rough costs, for graphs whose sizes may not be known yet.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph.h"

namespace sprat::partition {

/// Stands for every symbol, and for a size that makes no sense then. It lies between a batch and the side of
/// an image or the length of a text, and errs towards delegating.
inline constexpr int64_t kNominalSize = 64;

/// In floating point, so that nothing overflows.
class Estimator {
 public:
  double bytes(const ir::Value& value);
  /// Its arithmetic operations if it is a product, convolution or attention; else the elements that it
  /// writes.
  double work(const ir::Node& node);

 private:
  double elements(const ir::Value& value);
  /// Nothing for a symbolic size that cannot be evaluated, or is not positive.
  std::optional<int64_t> nominal(const ir::Dim& size);

  ir::Bindings bindings_;
};

}  // namespace sprat::partition
