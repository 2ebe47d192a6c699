// Products and convolutions with weights of fewer than 32 bits.
#pragma once

#include "backends/cpu/ops/conv.h"
#include "backends/cpu/ops/narrow_weights.h"

namespace sprat::cpu {

/// A matrix product is a convolution of [rows][depth] with no slides.
View emit_narrow_product(Binder& binder, const Convolution& conv, const NarrowWeights& weights);
/// For a convolution of one group that needs no margin.
RowSource narrow_rows(Binder& binder, const Convolution& conv, const NarrowWeights& weights);

}  // namespace sprat::cpu
