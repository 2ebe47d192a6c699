// Where a model or its devices are coarser than float32, which says how far two sound runs may differ.
#pragma once

#include "backend/backend.h"
#include "ir/graph.h"

namespace sprat::compiler {

/// Narrow weights do not count, since they are rounded alike everywhere.
struct NarrowArithmetic {
  /// It computes in 16-bit floats.
  bool has_halves = false;
  /// It lets products round their activations to bytes.
  bool has_byte_products = false;
  bool quantizes = false;
};

/// With its regions.
NarrowArithmetic narrow_arithmetic_of(const ir::Graph& graph);

bool any_holds_halves(backend::Backends devices, backend::Precision precision);

}  // namespace sprat::compiler
