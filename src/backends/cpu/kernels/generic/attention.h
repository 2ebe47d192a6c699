// Attention with a running softmax, so that memory does not grow with the square of the length. It is
// computed transposed, with a query in each lane: maxima and sums then need no step across lanes, and the
// scores come out as the second product wants them.
#pragma once

#include "backends/cpu/kernels/generic/product.h"
#include "backends/cpu/kernels/generic/transpose.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

constexpr int kQueryTile = kTileVectors * kLanes;

// Each matrix here has a column for each query, and kQueryTile elements from row to row.
template <int Vectors>
class AttentionTile {
 public:
  AttentionTile(const AttentionBlock& block, int64_t first_query, int64_t queries)
      : block_(block),
        first_query_(first_query),
        queries_(queries),
        q_(block.scratch),
        results_(q_ + block.depth * kQueryTile),
        scores_(results_ + block.value_depth * kQueryTile) {
    for (int v = 0; v < Vectors; ++v) {
      // Not -infinity: keys that are all masked out would make the difference from it NaN.
      top_[v] = splat(-__FLT_MAX__);
      sum_[v] = Vec{};
    }
  }

  void run() {
    transpose_in(block_.q + first_query_ * block_.q_stride, block_.q_stride, block_.depth, q_);
    each_in(q_, block_.depth, [scale = block_.scale](Vec x, int) { return x * scale; });
    const int64_t key_blocks = pieces(block_.keys, kKeyBlock);
    for (int64_t b = 0; b < key_blocks; ++b) {
      if (b > 0 && b % (kKeysBetweenPolls / kKeyBlock) == 0 && signal_is_due()) return;
      const int64_t first = block_.keys * b / key_blocks;
      const int64_t count = block_.keys * (b + 1) / key_blocks - first;
      score(first, count);
      weigh(count, b > 0);
      multiply({.rows = block_.value_depth,
                .columns = Vectors * kLanes,
                .a = block_.v + first,
                .a_stride = block_.v_stride,
                .depth = count,
                .b = scores_,
                .b_stride = kQueryTile,
                .panel_stride = kPanel,
                .c = results_,
                .c_stride = kQueryTile,
                .accumulate = b > 0});
    }
    divide_by_sums();
    transpose(results_, kQueryTile, block_.value_depth, queries_,
              block_.output + first_query_ * block_.output_stride, block_.output_stride);
  }

 private:
  template <class Function>
  [[gnu::always_inline]] static void each_in(float* matrix, int64_t rows, Function function) {
    for (int64_t row = 0; row < rows; ++row, matrix += kQueryTile) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) store(matrix + v * kLanes, function(load(matrix + v * kLanes), v));
    }
  }

  void transpose_in(const float* from, int64_t stride, int64_t length, float* to) const {
    if (queries_ < Vectors * kLanes) each_in(to, length, [](Vec, int) { return Vec{}; });
    transpose(from, stride, queries_, length, to, kQueryTile);
  }

  void score(int64_t first_key, int64_t keys) {
    if (block_.mask != nullptr) {
      const float* mask = block_.mask + first_query_ * block_.mask_stride + first_key;
      if (block_.mask_stride != 0) {
        transpose_in(mask, block_.mask_stride, keys, scores_);
      } else {
        for (int64_t key = 0; key < keys; ++key) {
          each_in(scores_ + key * kQueryTile, 1, [value = splat(mask[key])](Vec, int) { return value; });
        }
      }
    }
    multiply({.rows = keys,
              .columns = Vectors * kLanes,
              .a = block_.k + first_key * block_.depth,
              .a_stride = block_.depth,
              .depth = block_.depth,
              .b = q_,
              .b_stride = kQueryTile,
              .panel_stride = kPanel,
              .c = scores_,
              .c_stride = kQueryTile,
              .epilogue = {.residual = block_.mask ? scores_ : nullptr, .residual_stride = kQueryTile}});
  }

  // Turns scores into weights against the new maximum, and brings earlier results to the same scale.
  [[gnu::flatten]] void weigh(int64_t keys, bool has_results) {
    Vec top[Vectors];
    Vec sum[Vectors] = {};
    Vec correction[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) top[v] = top_[v];
    for (int64_t key = 0; key < keys; ++key) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        top[v] = larger(load(scores_ + key * kQueryTile + v * kLanes), top[v]);
    }
    each_in(scores_, keys, [&](Vec score, int v) {
      const Vec weight = quick_exp(score - top[v]);
      sum[v] += weight;
      return weight;
    });
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      correction[v] = quick_exp(top_[v] - top[v]);
      sum_[v] = fma(sum_[v], correction[v], sum[v]);
      top_[v] = top[v];
    }
    if (has_results) each_in(results_, block_.value_depth, [&](Vec x, int v) { return x * correction[v]; });
  }

  void divide_by_sums() {
    Vec factor[Vectors];
    Vec faults = {};
    for (int v = 0; v < Vectors; ++v) {
      factor[v] = 1 / sum_[v];
      faults += sum_[v] > 0 ? Vec{} : splat(1);
    }
    each_in(results_, block_.value_depth, [&](Vec x, int v) { return x * factor[v]; });
    if (!block_.zero_nan_weights || sum_of_lanes(faults)[0] == 0) return;
    for (int64_t d = 0; d < block_.value_depth; ++d) {
      if (block_.keys > kKeysBetweenPolls && signal_is_due()) return;
      // Zero weights give zero, unless a value is infinite or NaN.
      const float* values = block_.v + d * block_.v_stride;
      Vec zero = {};
      each_vector(block_.keys, [&](int64_t i, auto n) { zero += load(values + i, n) * 0; });
      zero = sum_of_lanes(zero);
      each_in(results_ + d * kQueryTile, 1, [&](Vec x, int v) { return sum_[v] > 0 ? x : zero; });
    }
  }

  const AttentionBlock& block_;
  int64_t first_query_;
  int64_t queries_;
  float* q_;
  float* results_;
  float* scores_;
  Vec top_[Vectors];
  Vec sum_[Vectors];
};

inline void attend(const AttentionBlock& block) {
  for (int64_t first = 0; first < block.queries; first += kQueryTile) {
    const int64_t queries = at_most(block.queries - first, kQueryTile);
    with_constant<kTileVectors>(pieces(queries, kLanes), [&](auto vectors) {
      AttentionTile<vectors.value>(block, first, queries).run();
    });
  }
}

}  // namespace
}  // namespace sprat::cpu
