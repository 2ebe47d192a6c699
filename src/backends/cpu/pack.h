// Moves weights into the layouts that the kernels read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels/kernel_set.h"
#include "backends/cpu/weight_layout.h"
#include "base/thread_pool.h"
#include "ir/tensor.h"

namespace sprat::cpu {

/// `source` has the shape that the layout starts from, and `packed` the size that packed_bytes gives.
void pack_weight(const KernelSet& kernels, ThreadPool& pool, const ir::Tensor& source, WeightLayout layout,
                 std::span<std::byte> packed);

/// Fills one panel, [depth][kPanel], from up to kPanel columns of a matrix at any alignment. One of the
/// strides is 1, or belongs to an axis of size 1.
void pack_panel(const KernelSet& kernels, const void* matrix, int64_t depth, int64_t depth_stride,
                int64_t columns, int64_t column_stride, float* panel);

}  // namespace sprat::cpu
