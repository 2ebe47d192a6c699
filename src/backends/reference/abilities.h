// What the reference back end pretends that it can do, to stand in for an accelerator.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/configuration.h"

namespace sprat::reference {

/// By default it takes every primitive.
struct Abilities {
  /// Takes its options out of `configuration`.
  static Abilities from(backend::Configuration& configuration);

  std::optional<std::string> refusal(const ir::Node& node) const;
  std::vector<backend::Group> groups(const ir::Graph& graph) const;

  std::string name = "reference";
  backend::Limits limits;
  backend::Overhead overhead;
  std::set<ir::Op> refused;
  /// As an integer machine, it computes floats only within a quantised group.
  bool quantized = false;
};

/// The configuration that gives them, with no option at its default.
std::string to_string(const Abilities& abilities);

}  // namespace sprat::reference
