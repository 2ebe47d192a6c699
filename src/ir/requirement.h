// Conditions on sizes that could not be proved when the graph was built.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/dim.h"
#include "ir/origin.h"

namespace sprat::ir {

enum class Relation : uint8_t {
  equal,
  at_most,
  broadcasts_with,  ///< They are equal, or either is 1.
  broadcasts_to,    ///< They are equal, or the left is 1.
};

std::string_view to_string(Relation relation);
std::optional<Relation> relation_named(std::string_view name);

/// A graph keeps its requirements through all rewrites, and the runtime checks them before it binds new
/// sizes. So passes and kernels may assume them.
struct Requirement {
  Relation relation = Relation::equal;
  Dim left;
  Dim right;
  /// What is wrong if it fails, with a `{}` for the value of each side in turn.
  std::string complaint;
  Origin origin;

  /// Throws invalid_input, naming the origin.
  void check(const Bindings& bindings) const;
  /// True if it holds in every run. Throws invalid_model, naming the origin, if it holds in none.
  bool settled() const;
};

}  // namespace sprat::ir
