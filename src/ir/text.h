// The text form, for tests and for looking at a graph:
//
//   graph (%x: float32[s0,4]) {
//     %w = constant float32[4,2] {1, 2, 3, 4, 5, 6, 7, 8}
//     %b = constant float32[1,2] random(7)
//     %m = matmul(%x, %w)
//     %s = add(%m, %b)
//     %y = clamp(%s) low=0
//     %t = transpose(%y) perm=[1,0]
//     return %t, %y
//   }
//
// Attributes go by their field names, and those at their defaults may be left out. `random(SEED)` gives
// seeded values, uniform in [-1, 1) for floats, and a single value in braces fills a whole tensor.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace sprat::ir {

struct PrintOptions {
  /// Numbers the values, prints each constant where it is first used, and leaves out origins and
  /// requirements, so that graphs which compute alike print alike.
  bool canonical = false;
  /// Larger constants print without their elements, and such a text does not parse.
  int64_t max_elements = INT64_MAX;
};

std::string print(const Graph& graph, const PrintOptions& options = {});

/// Throws invalid_model with the line and column. A node that states no origin gets its own name as one.
Graph parse(std::string_view text);

}  // namespace sprat::ir
