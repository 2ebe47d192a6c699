// Writes Dims as text of linear length, however much they share.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "ir/dim.h"

namespace sprat::ir {

struct Atom;

class DimWriter {
 public:
  /// Large parts get a name, such as `d0`.
  std::string text(const Dim& dim);
  /// A line `let d0 = ...` for each name so far.
  const std::string& definitions() const { return definitions_; }

 private:
  std::unordered_map<std::shared_ptr<const Atom>, std::string> names_;
  std::string definitions_;
};

}  // namespace sprat::ir
