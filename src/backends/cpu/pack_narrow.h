// Packs weights into the layouts whose elements have fewer than 32 bits.
#pragma once

#include <cstddef>

#include "backends/cpu/kernels/kernel_set.h"
#include "backends/cpu/weight_layout.h"
#include "base/thread_pool.h"
#include "ir/tensor.h"

namespace sprat::cpu {

/// Whether `layout` holds each element exactly. It reads no further than the first stretch that differs.
bool fits_exactly(const ir::Tensor& source, WeightLayout layout);

void pack_narrow(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, WeightLayout layout,
                 std::byte* packed);

}  // namespace sprat::cpu
