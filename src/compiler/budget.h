// Compiling so that a run stays within LoadOptions::max_memory. See docs/memory.md.
#pragma once

#include <memory>
#include <vector>

#include "compiler/model.h"

namespace sprat::compiler {

struct BudgetedModel {
  std::unique_ptr<Model> model;
  /// What the budget leaves for the host's arena, which holds a run with other sizes or threads to it.
  int64_t memory_limit = 0;
};

/// `options` ask for no budget or self-test themselves. Throws out_of_memory if no way to compile fits, and
/// warns if only a run can tell.
BudgetedModel compile_within(int64_t budget, const std::vector<MethodSource>& sources, LoadOptions options);

}  // namespace sprat::compiler
