// A part with its sizes known.
#pragma once

#include <memory>

#include "backends/cpu/binder.h"

namespace sprat::cpu {

/// The first three outlive the result.
std::unique_ptr<backend::BoundPart> bind_part(const LoweredPart& part, const KernelSet& kernels,
                                              const Weights& weights, const ir::Bindings& sizes, int threads);

}  // namespace sprat::cpu
