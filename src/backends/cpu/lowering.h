// What an operator uses to turn a node into a step.
#pragma once

#include <vector>

#include "backends/cpu/binder.h"
#include "ir/graph.h"

namespace sprat::cpu {

/// A load lowers again, from constants that hold no elements of their own. So a step may look at a
/// constant's type, but reaches its elements only through slot() or weights(), and only in a run.
class Lowering {
 public:
  Lowering(const ir::Graph& graph, const KernelSet& kernels, Weights& weights);

  const KernelSet& kernels() const { return kernels_; }
  Weights& weights() const { return weights_; }

  /// The slot through which a step reads or defines `value`. Asking for a constant's keeps a plain copy.
  Slot slot(const ir::Value* value);
  std::vector<Slot> slots(std::span<ir::Value* const> values);

  void add_step(const ir::Value* result, ir::Origin origin, BindFunction bind);
  LoweredPart finish() &&;

  bool no_winograd = false;

 private:
  const ir::Graph& graph_;
  const KernelSet& kernels_;
  Weights& weights_;
  LoweredPart part_;
  std::vector<bool> known_;
};

}  // namespace sprat::cpu
