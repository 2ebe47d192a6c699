// What each tensor of a model should hold.
#pragma once

#include "compiler/narrow_arithmetic.h"
#include "diagnose/dataflow.h"
#include "diagnose/running.h"

namespace sprat::diagnose {

struct Truth {
  /// The inputs, the outputs, and each plain tensor that a working node gives.
  Tensors tensors;
  compiler::NarrowArithmetic arithmetic;
};

/// Runs the graph as it is imported, on the reference back end.
Truth compute_truth(const Dataflow& flow, const compiler::LoadOptions& real, const Tensors& inputs);

}  // namespace sprat::diagnose
