// Cuts a matrix product into blocks that suit the caches, and shares them between threads.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {

/// What a core can keep near it while it works on something else: half of a small second cache.
inline constexpr int64_t kCacheFloats = (256 << 10) / sizeof(float);

class Blocking {
 public:
  /// No block has more rows.
  static constexpr int64_t kMaxRows = 252;

  struct Rows {
    int64_t first;
    int64_t count;
  };

  Blocking() = default;
  /// For `copies` products of the sizes of `whole`, which run side by side. No block is cut narrower than
  /// `least_columns`.
  Blocking(const KernelSet& kernels, const ProductBlock& whole, int64_t copies, int threads,
           int64_t least_columns = 1);

  /// Of one product.
  int64_t tasks() const { return row_blocks_ * column_blocks_; }
  Rows rows_of(int64_t task) const;

  struct Columns {
    int64_t first;
    int64_t count;
    /// The first of the task after it.
    int64_t next;
  };
  Columns columns_of(int64_t task) const;

  /// Computes one task's share of `whole`, whose `b` is packed. `whole.row_offsets`, if any, lists only
  /// the rows of that task.
  void run(const ProductBlock& whole, int64_t task) const;

 private:
  int64_t first_column(int64_t column_block) const;

  const KernelSet* kernels_ = nullptr;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t column_tiles_ = 0;
  int64_t row_blocks_ = 0;
  int64_t column_blocks_ = 0;
  int64_t depth_blocks_ = 0;
};

}  // namespace sprat::cpu
