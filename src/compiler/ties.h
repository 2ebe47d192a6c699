// Outputs that are tied to inputs: which they are, and how the state between them is laid out.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"

namespace sprat::compiler {

/// Each `*` of `input` stands for what the one in its place in `output` matches.
struct Tie {
  std::string output;
  std::string input;
};

/// Whether an input of this name could be state.
bool may_be_tied(std::span<const Tie> ties, std::string_view input);

/// What one method has to do with the state.
struct StateUse {
  /// By the name of each input that is state in any method: the axis along which it grows, or 0.
  std::map<std::string, int64_t> axes;
  /// From the names of its own outputs to those of inputs.
  std::map<std::string, std::string> writes;
};

struct TiedModel {
  std::string_view method;
  const ir::Model* model = nullptr;
  std::span<const Tie> ties;
};

/// One for each. Throws invalid_argument for a tie that names nothing, or whose sides cannot agree.
std::vector<StateUse> resolve_ties(std::span<const TiedModel> models);

}  // namespace sprat::compiler
