// Reductions, along rows and down columns.
#pragma once

#include "backends/cpu/kernels/generic/map.h"
#include "base/signal.h"

namespace sprat::cpu {
namespace {

// Sums start afresh after this many terms, which keeps a long sum's rounding error small.
constexpr int64_t kTermsInOnePart = 256;
// Enough independent chains to hide the latency of an addition.
constexpr int kChains = 4;
// Work on more elements than this is `Long`, and asks for the signal as it goes. It is compiled apart,
// because a call in a loop would cost all other work its registers.
constexpr int64_t kLongRun = 1 << 17;

/// Combines `term(index, count)` over the vectors of a row, into every lane.
template <Vec (*Combine)(Vec, Vec), bool Long, class Term>
[[gnu::always_inline]] inline Vec fold_row(int64_t length, float identity, Term term) {
  Vec total = splat(identity);
  int64_t i = 0;
  while (i + kChains * kLanes <= length) {
    if (Long && i % kLongRun == 0 && signal_is_due()) return total;
    Vec parts[kChains] = {splat(identity), splat(identity), splat(identity), splat(identity)};
    const int64_t end = at_most(length, i + kTermsInOnePart * kChains * kLanes);
    for (; i + kChains * kLanes <= end; i += kChains * kLanes) {
#pragma GCC unroll 4
      for (int c = 0; c < kChains; ++c) parts[c] = Combine(parts[c], term(i + c * kLanes, kLanes));
    }
    total = Combine(total, Combine(Combine(parts[0], parts[1]), Combine(parts[2], parts[3])));
  }
  for (; i < length; i += kLanes)
    total = Combine(total, keep_first(term(i, length - i), length - i, identity));
  return across_lanes(total, [](Vec a, Vec b) { return Combine(a, b); });
}

template <Vec (*Combine)(Vec, Vec), bool Long>
[[gnu::noinline, gnu::flatten]] void fold_each_row(float identity, const float* input, int64_t rows,
                                                   int64_t length, float divisor, float* output) {
  for (int64_t row = 0; row < rows; ++row, input += length) {
    const Vec total =
        fold_row<Combine, Long>(length, identity, [&](int64_t i, int64_t n) { return load(input + i, n); });
    output[row] = total[0] / divisor;
  }
}

template <Vec (*Combine)(Vec, Vec)>
void fold_rows_by(float identity, const float* input, int64_t rows, int64_t length, float divisor,
                  float* output) {
  const auto fold = length > kLongRun ? fold_each_row<Combine, true> : fold_each_row<Combine, false>;
  fold(identity, input, rows, length, divisor, output);
}

inline void fold_rows(Fold fold, const float* input, int64_t rows, int64_t length, float divisor,
                      float* output) {
  switch (fold) {
    case Fold::sum: return fold_rows_by<plus>(0, input, rows, length, divisor, output);
    case Fold::product: return fold_rows_by<times>(1, input, rows, length, divisor, output);
    case Fold::min: return fold_rows_by<min>(kInfinity, input, rows, length, divisor, output);
    case Fold::max: return fold_rows_by<max>(-kInfinity, input, rows, length, divisor, output);
  }
}

template <Vec (*Combine)(Vec, Vec), int Vectors, bool Long>
[[gnu::always_inline]] inline void fold_column_group(const FoldColumns& job, float identity, int64_t column,
                                                     int64_t lanes) {
  Vec totals[Vectors];
#pragma GCC unroll 4
  for (Vec& total : totals) total = splat(identity);
  for (int64_t i = 0; i < job.counts[0]; ++i) {
    for (int64_t j = 0; j < job.counts[1]; ++j) {
      const int64_t line = column + i * job.strides[0] + j * job.strides[1];
      for (int64_t k = 0; k < job.counts[2];) {
        if (Long && signal_is_due()) return;
        const int64_t end = at_most(k + kTermsInOnePart, job.counts[2]);
        Vec parts[Vectors];
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v)
          parts[v] = load(job.input + line + k * job.strides[2] + v * kLanes, lanes);
        for (++k; k < end; ++k) {
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) {
            parts[v] = Combine(load(job.input + line + k * job.strides[2] + v * kLanes, lanes), parts[v]);
          }
        }
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) totals[v] = Combine(parts[v], totals[v]);
      }
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    store(job.output + column + v * kLanes, job.divisor == 1 ? totals[v] : totals[v] / job.divisor, lanes);
  }
}

template <Vec (*Combine)(Vec, Vec), bool Long>
[[gnu::noinline, gnu::flatten]] void fold_each_column(const FoldColumns& job, float identity) {
  int64_t column = 0;
  for (; column + kChains * kLanes <= job.columns; column += kChains * kLanes) {
    fold_column_group<Combine, kChains, Long>(job, identity, column, kLanes);
  }
  for (; column < job.columns; column += kLanes) {
    fold_column_group<Combine, 1, Long>(job, identity, column, job.columns - column);
  }
}

template <Vec (*Combine)(Vec, Vec)>
void fold_columns_by(const FoldColumns& job, float identity) {
  const int64_t terms = job.counts[0] * job.counts[1] * job.counts[2];
  const bool is_long = terms > kTermsInOnePart && terms * job.columns > kLongRun;
  is_long ? fold_each_column<Combine, true>(job, identity) : fold_each_column<Combine, false>(job, identity);
}

inline void fold_columns(const FoldColumns& job) {
  switch (job.fold) {
    case Fold::sum: return fold_columns_by<plus>(job, 0);
    case Fold::product: return fold_columns_by<times>(job, 1);
    case Fold::min: return fold_columns_by<min>(job, kInfinity);
    case Fold::max: return fold_columns_by<max>(job, -kInfinity);
  }
}

}  // namespace
}  // namespace sprat::cpu
