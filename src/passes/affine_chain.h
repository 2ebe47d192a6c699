// Arithmetic with constants, summed up as x * scale + shift.
#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"

namespace sprat::passes {

struct AffineChain {
  /// In running order; each is the only reader of the one before.
  std::vector<ir::Node*> nodes;
  /// The shape of those of its constants that are not scalars. `scale` and `shift` have as many elements.
  ir::Ints shape;
  std::vector<double> scale;
  std::vector<double> shift;

  bool scales() const;
  bool shifts() const;

  /// The float32 constant `values` * scale + shift, in `result_shape`. Null stands for zeros.
  ir::Tensor applied_to(const ir::Tensor* values, ir::Ints result_shape) const;
  /// The same without the shift. Null stands for ones.
  ir::Tensor scale_times(const ir::Tensor* values, ir::Ints result_shape) const;

  /// Inserts in front of the chain's last node, on behalf of `first` and the whole chain.
  ir::Builder builder(ir::Graph& graph, const ir::Node* first) const;
};

/// The longest chain that starts at `first`, which may be null. Its constants are float32 scalars, or have
/// `shape`, and enlarge nothing. It stops where merging would cost accuracy or hide an overflow.
AffineChain follow_affine_chain(ir::Node* first, const ir::Ints& shape);

}  // namespace sprat::passes
