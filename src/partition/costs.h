// Rough sizes of one graph's tensors and work, though its symbols have no values yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "partition/flow.h"

namespace sprat::partition {

/// Stands for every symbol, and for a size that makes no sense then. It lies between a batch and the side of
/// an image or the length of a text.
inline constexpr int64_t kNominalSize = 64;

/// In floating point, so that nothing overflows. Tensors go by their values' ids; constants are left out.
struct Costs {
  struct Tensor {
    double bytes = 0;
    size_t producer = kNone;
    bool is_output = false;
  };

  explicit Costs(const Flow& flow);

  std::vector<Tensor> tensors;
  /// For each tensor, the vertices that read it, each once.
  Lists readers;
  // For each vertex its tensors, each once.
  Lists operands;
  Lists results;
  /// For each vertex: the arithmetic operations of a product, convolution or attention, else the elements
  /// that it writes. Infinite if the operations cannot be counted, so that it is never thought too small.
  std::vector<double> work;
};

}  // namespace sprat::partition
