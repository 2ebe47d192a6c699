// Attention for a few queries, as in a step of decoding. They would leave most lanes of AttentionTile idle,
// and would not repay its copy of the keys and values, so here the lanes run along the depth.
#pragma once

#include "backends/cpu/kernels/generic/dot.h"
#include "backends/cpu/kernels/generic/product.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

class AttentionRows {
 public:
  explicit AttentionRows(const AttentionBlock& block)
      : block_(block), q_(block.scratch), scores_(q_ + kFewRows * block.depth) {}

  void run() {
    for (int64_t row = 0; row < block_.queries; ++row) {
      const float* q = block_.q + row * block_.q_stride;
      each_vector(block_.depth, [&](int64_t i, auto n) {
        store(q_ + row * block_.depth + i, load(q + i, n) * block_.scale, n);
      });
      // As in AttentionTile, not -infinity.
      top_[row] = -__FLT_MAX__;
      sum_[row] = 0;
    }
    for (int64_t first = 0; first < block_.keys; first += kBlock) {
      if (first > 0 && first % kKeysBetweenPolls == 0 && signal_is_due()) return;
      const int64_t keys = at_most(block_.keys - first, kBlock);
      dot({.rows = block_.queries,
           .columns = keys,
           .a = q_,
           .a_stride = block_.depth,
           .depth = block_.depth,
           .b = block_.k + first * block_.k_stride,
           .b_stride = block_.k_stride,
           .panel_stride = block_.v_stride,
           .next_b = block_.v + first * block_.v_stride,
           .c = scores_,
           .c_stride = kBlock});
      for (int64_t row = 0; row < block_.queries; ++row) weigh(row, first, keys);
      multiply({.rows = block_.queries,
                .columns = block_.value_depth,
                .a = scores_,
                .a_stride = kBlock,
                .depth = keys,
                .b = block_.v + first * block_.v_stride,
                .b_stride = block_.v_stride,
                .panel_stride = kPanel,
                .c = block_.output,
                .c_stride = block_.output_stride,
                .accumulate = first > 0});
    }
    for (int64_t row = 0; row < block_.queries; ++row) divide_by_sum(row);
  }

 private:
  // Few enough that their values, which are fetched meanwhile, are still near when their turn comes.
  static constexpr int64_t kBlock = 64;

  void scale_result(int64_t row, float factor) const {
    float* result = block_.output + row * block_.output_stride;
    for (int64_t i = 0; i < block_.value_depth; i += kLanes) store(result + i, load(result + i) * factor);
  }

  // Turns scores into weights against the new maximum, and brings earlier results to the same scale.
  void weigh(int64_t row, int64_t first, int64_t keys) {
    float* scores = scores_ + row * kBlock;
    const float* mask = block_.mask ? block_.mask + row * block_.mask_stride + first : nullptr;
    Vec top = splat(top_[row]);
    each_vector(keys, [&](int64_t i, auto n) {
      const Vec masked = mask ? load(scores + i, n) + load(mask + i, n) : load(scores + i, n);
      const Vec score = keep_first(masked, n, -kInfinity);
      store(scores + i, score);
      top = larger(score, top);
    });
    top = across_lanes(top, larger);
    Vec sum = {};
    for (int64_t i = 0; i < keys; i += kLanes) {
      const Vec weights = keep_first(quick_exp(load(scores + i) - top), keys - i, 0);
      store(scores + i, weights);
      sum += weights;
    }
    const float correction = quick_exp(top_[row] - top)[0];
    sum_[row] = sum_[row] * correction + sum_of_lanes(sum)[0];
    top_[row] = top[0];
    if (first > 0) scale_result(row, correction);
  }

  void divide_by_sum(int64_t row) const {
    if (sum_[row] > 0 || !block_.zero_nan_weights) return scale_result(row, 1 / sum_[row]);
    // Zero weights give zero, unless a value is infinite or NaN.
    for (int64_t i = 0; i < block_.value_depth; i += kLanes) {
      if (block_.keys > kKeysBetweenPolls && signal_is_due()) return;
      Vec zero = {};
      for (int64_t key = 0; key < block_.keys; ++key) zero += load(block_.v + key * block_.v_stride + i) * 0;
      store(block_.output + row * block_.output_stride + i, zero);
    }
  }

  const AttentionBlock& block_;
  float* q_;
  float* scores_;
  float top_[kFewRows] = {};
  float sum_[kFewRows] = {};
};

inline void attend_rows(const AttentionBlock& block) { AttentionRows(block).run(); }

}  // namespace
}  // namespace sprat::cpu
