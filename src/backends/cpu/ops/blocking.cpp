#include "backends/cpu/ops/blocking.h"

#include <algorithm>

#include "backends/cpu/parallel.h"
#include "base/arithmetic.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// A block of weights is read again for each strip of rows. It shares the second cache with the next block,
// which is on its way in, and with the rows.
constexpr int64_t kWeightBlockFloats = (128 << 10) / sizeof(float);
// A strip of rows is read again for each tile of columns, and at this depth still fits the first cache.
constexpr int64_t kMaxDepth = 1024;
// A signal is heard between blocks. So that each is short, none is deeper than this even where the caches
// would not mind, and a shallow one is no wider than it would be at the second depth.
constexpr int64_t kLongestDepth = 8192;
constexpr int64_t kLeastCountedDepth = 32;

void multiply_long_segment(const KernelSet& kernels, const ProductBlock& whole) {
  for (int64_t first = 0; first < whole.depth && !signal_is_due(); first += kLongestDepth) {
    ProductBlock piece = whole;
    piece.a += first;
    piece.b += first * kPanel;
    piece.depth = std::min(kLongestDepth, whole.depth - first);
    piece.accumulate = whole.accumulate || first > 0;
    if (first + piece.depth < whole.depth) piece.epilogue = {};
    kernels.multiply(piece);
  }
}

}  // namespace

Blocking::Blocking(const KernelSet& kernels, const ProductBlock& whole, int64_t copies, int threads,
                   int64_t least_columns)
    : kernels_(&kernels),
      rows_(whole.rows),
      columns_(whole.columns),
      column_tiles_(divide_up(whole.columns, kernels.tile_columns)) {
  const int64_t depth = std::max<int64_t>(1, whole.segments * whole.depth);
  // A single strip reads each weight once, and is quickest when it streams them in order.
  depth_blocks_ = divide_up(depth, rows_ <= kernels.tile_rows ? kLongestDepth : kMaxDepth);
  if (whole.segments > 1) depth_blocks_ = std::min(depth_blocks_, whole.segments);

  const int64_t tile_floats =
      std::max(divide_up(depth, depth_blocks_), kLeastCountedDepth) * kernels.tile_columns;
  // One or two rows run on tiles that are several times as wide.
  const int64_t least_tiles =
      std::max<int64_t>(rows_ <= 2 ? 4 : 1, divide_up(least_columns, kernels.tile_columns));
  column_blocks_ = divide_up(column_tiles_, std::max(least_tiles, kWeightBlockFloats / tile_floats));
  row_blocks_ = divide_up(rows_, kMaxRows - kernels.tile_rows);

  const int64_t cycles =
      std::max<int64_t>(rows_, 4) * column_tiles_ * kernels.tile_columns * (depth + 4) / 16;
  const int64_t wanted = divide_up(task_count(threads, cycles * copies), copies);
  if (tasks() >= wanted) return;
  // Threads that split the rows keep their data from layer to layer, but each reads all the weights.
  const int64_t strips = divide_up(rows_, kernels.tile_rows);
  if (rows_ <= whole.columns)
    column_blocks_ = std::min(divide_up(column_tiles_, least_tiles), divide_up(wanted, row_blocks_));
  if (rows_ > whole.columns || tasks() * copies < threads) {
    row_blocks_ = std::clamp(round_up(divide_up(wanted, column_blocks_), threads), row_blocks_, strips);
  }
}

Blocking::Rows Blocking::rows_of(int64_t task) const {
  // Cut between strips, so that the blocks together have no more strips than the whole.
  const int64_t strips = divide_up(rows_, kernels_->tile_rows);
  const auto start = [&](int64_t block) { return rows_ * (strips * block / row_blocks_) / strips; };
  const int64_t block = task / column_blocks_;
  return {start(block), start(block + 1) - start(block)};
}

int64_t Blocking::first_column(int64_t column_block) const {
  return column_tiles_ * column_block / column_blocks_ * kernels_->tile_columns;
}

Blocking::Columns Blocking::columns_of(int64_t task) const {
  const int64_t block = task % column_blocks_;
  // Weights are packed in the order of their use, so after the last task come those of the next layer.
  return {first_column(block), std::min(first_column(block + 1), columns_) - first_column(block),
          task + 1 == tasks() ? round_up(columns_, kPanel) : first_column((block + 1) % column_blocks_)};
}

void Blocking::run(const ProductBlock& whole, int64_t task) const {
  const Rows rows = rows_of(task);
  const auto [column, columns, next_column] = columns_of(task);
  const auto panels_from = [&](int64_t first) { return whole.b + first / kPanel * whole.panel_stride; };

  ProductBlock block = whole;
  block.rows = rows.count;
  block.columns = columns;
  block.c += rows.first * whole.c_stride + column;
  if (whole.bias != nullptr) block.bias += column;
  Epilogue epilogue = whole.epilogue;
  if (epilogue.residual != nullptr) epilogue.residual += rows.first * epilogue.residual_stride + column;
  const float* a = whole.row_offsets ? whole.a : whole.a + rows.first * whole.a_stride;

  // The depth is cut between segments if there are several, else within the only one.
  const bool by_segment = whole.segments > 1;
  const int64_t units = by_segment ? whole.segments : whole.depth;
  const int64_t unit_floats = (by_segment ? whole.depth : 1) * kPanel;
  for (int64_t d = 0; d < depth_blocks_; ++d) {
    if (d > 0 && signal_is_due()) return;
    const int64_t begin = units * d / depth_blocks_;
    const int64_t end = units * (d + 1) / depth_blocks_;
    const bool last = d + 1 == depth_blocks_;
    (by_segment ? block.segments : block.depth) = end - begin;
    block.a = by_segment ? a : a + begin;
    if (by_segment) block.segment_offsets = whole.segment_offsets + begin;
    block.b = panels_from(column) + begin * unit_floats;
    block.next_b = last ? panels_from(next_column) : panels_from(column) + end * unit_floats;
    block.accumulate = d > 0;
    block.epilogue = last ? epilogue : Epilogue{};
    block.depth > kLongestDepth ? multiply_long_segment(*kernels_, block) : kernels_->multiply(block);
  }
}

}  // namespace sprat::cpu
