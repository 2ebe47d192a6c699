// Cuts a matrix product into blocks that suit the caches, and shares them between threads.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/kernel_set.h"

namespace sprat::cpu {

class Blocking {
 public:
  /// No block has more rows.
  static constexpr int64_t kMaxRows = 252;

  struct Rows {
    int64_t first;
    int64_t count;
  };

  Blocking() = default;
  /// For `copies` products of the sizes of `whole`, which run side by side.
  Blocking(const KernelSet& kernels, const ProductBlock& whole, int64_t copies, int threads);

  /// Of one product.
  int64_t tasks() const { return row_blocks_ * column_blocks_; }
  Rows rows_of(int64_t task) const;

  /// Computes one task's share of `whole`, whose `b` is packed. `whole.row_offsets`, if any, lists only
  /// the rows of that task.
  void run(const ProductBlock& whole, int64_t task) const;

 private:
  int64_t first_column(int64_t column_block) const;

  const KernelSet* kernels_ = nullptr;
  int64_t rows_ = 0;
  int64_t column_tiles_ = 0;
  int64_t row_blocks_ = 0;
  int64_t column_blocks_ = 0;
  int64_t depth_blocks_ = 0;
};

}  // namespace sprat::cpu
