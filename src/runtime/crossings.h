// The tensors that cross the edges of a method's parts. No others ever leave a back end.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/routine.h"

namespace sprat::runtime {

/// A position in Program::parts(); or "inputs", "outputs", "sizes", or the name of a branch or loop.
using Place = std::variant<size_t, std::string>;

struct Crossing {
  Place from;
  Place to;
  std::string name;
  ir::TensorType type;
  /// Each time that it crosses, if its sizes are known.
  std::optional<int64_t> bytes;
};

/// In running order, with those of the regions. One end at least is a part.
std::vector<Crossing> crossings_of(const Routine& body, const ir::Bindings& sizes);

}  // namespace sprat::runtime
