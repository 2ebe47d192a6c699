// A regular expression in RE2's syntax, to the steps that the host's matcher follows.
#pragma once

#include <string_view>

#include "ir/tensor.h"

namespace sprat::onnx {

/// The operands of the function "match_strings"; see host::MatchStep.
struct Regex {
  ir::Tensor steps;
  ir::Tensor bounds;
};

/// Throws invalid_model for bad syntax, and `unsupported` for \p, \C or a pattern past the limits.
Regex compile_regex(std::string_view pattern);

}  // namespace sprat::onnx
