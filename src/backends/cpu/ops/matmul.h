// The pieces of a matrix product that other operators share.
#pragma once

#include "backends/cpu/ops/epilogue.h"

namespace sprat::cpu {

/// Each matrix of `b`, [..., depth, columns], becomes [panels, depth * kPanel].
View emit_packed(Binder& binder, View b);

/// `a` and `packed` are stacks of as many matrices. `weights` stands in for an absent `packed`. Elements of
/// int32 are pairs, as in ProductBlock.
View emit_product(Binder& binder, const View& a, const View& packed, const float* weights, const Ints& shape,
                  const BoundEpilogue& epilogue);

}  // namespace sprat::cpu
