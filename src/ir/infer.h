// Type inference. Kernels check nothing that is checked here or left as a requirement.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace sprat::ir {

struct Inferred {
  std::vector<TensorType> results;
  /// What only a run can tell.
  std::vector<Requirement> requirements;
};

/// Throws invalid_model, naming the origin, if the operands and attributes cannot fit the operator.
Inferred infer(Op op, std::span<Value* const> operands, const Attributes& attributes,
               std::span<const Graph> regions, const Origin& origin);

/// Throws unless the rank is within kMaxRank, no size is a negative constant, and the bytes can be counted.
void check_limits(const TensorType& type);

}  // namespace sprat::ir
