// What each tensor of a model should hold.
#pragma once

#include "diagnose/dataflow.h"
#include "diagnose/running.h"

namespace sprat::diagnose {

struct Truth {
  /// The inputs, the outputs, and each plain tensor that a working node gives.
  Tensors tensors;
  /// The model itself computes in 16-bit floats.
  bool has_halves = false;
  /// It lets products round their activations to bytes.
  bool has_byte_products = false;
};

/// Runs the graph as it is imported, on the reference back end.
Truth compute_truth(const Dataflow& flow, const compiler::LoadOptions& real, const Tensors& inputs);

}  // namespace sprat::diagnose
