// Normalisation and softmax, a row at a time.
#pragma once

#include "backends/cpu/kernels/generic/fold.h"

namespace sprat::cpu {
namespace {

template <bool Long, class Body>
[[gnu::always_inline]] inline void each_vector_of_row(int64_t length, Body body) {
  if constexpr (Long) {
    for (int64_t first = 0; first < length && !signal_is_due(); first += kLongRun) {
      each_vector(at_most(length - first, kLongRun), [&](int64_t i, auto n) { body(first + i, n); });
    }
  } else {
    each_vector(length, body);
  }
}

template <bool Long>
[[gnu::noinline, gnu::flatten]] void normalize_rows(const NormalizeRows& arguments) {
  const NormalizeRows job = arguments;  // A copy, which no store can change.
  const auto count = static_cast<float>(job.length);
  for (int64_t row = 0; row < job.rows; ++row) {
    const float* x = job.input + row * job.length;
    float* y = job.output + row * job.length;
    const auto element = [&](int64_t i, int64_t n) { return load(x + i, n); };
    const Vec mean = job.rms ? Vec{} : fold_row<plus, Long>(job.length, 0, element) / count;
    // A second pass, since the mean of the squares less the square of the mean can cancel to nothing.
    const Vec squares = fold_row<plus, Long>(job.length, 0, [&](int64_t i, int64_t n) {
      const Vec deviation = element(i, n) - mean;
      return deviation * deviation;
    });
    const Vec factor = 1 / sqrt(squares / count + job.epsilon);
    each_vector_of_row<Long>(job.length, [&](int64_t i, auto n) {
      Vec value = (element(i, n) - mean) * factor;
      if (job.scale != nullptr) value *= load(job.scale + i, n);
      if (job.bias != nullptr) value += load(job.bias + i, n);
      store(y + i, value, n);
    });
  }
}

template <bool Long>
[[gnu::noinline, gnu::flatten]] void softmax_rows(const float* x, float* y, int64_t rows, int64_t length,
                                                  bool logarithm) {
  for (int64_t row = 0; row < rows; ++row, x += length, y += length) {
    // A NaN may be lost here, but reaches every result through the sum.
    const Vec top =
        fold_row<larger, Long>(length, -kInfinity, [&](int64_t i, int64_t n) { return load(x + i, n); });
    const Vec sum = fold_row<plus, Long>(length, 0, [&](int64_t i, int64_t n) {
      const Vec weight = quick_exp(smaller(Vec{}, load(x + i, n) - top));
      store(y + i, weight, n);
      return weight;
    });
    if (logarithm) {
      Vec log_of_sum = log(sum);
      // Where one weight of 1 dwarfs the rest, the logarithm's digits are those that the sum rounded away.
      if (sum[0] < 1.5F) {
        const Vec rest = fold_row<plus, Long>(length, 0, [&](int64_t i, int64_t n) {
          const Vec weight = load(y + i, n);
          return weight < 1 ? weight : Vec{};
        });
        log_of_sum += (rest - (sum - 1)) / sum;
      }
      each_vector_of_row<Long>(
          length, [&](int64_t i, auto n) { store(y + i, load(x + i, n) - top - log_of_sum, n); });
    } else {
      const Vec factor = 1 / sum;
      each_vector_of_row<Long>(length, [&](int64_t i, auto n) { store(y + i, load(y + i, n) * factor, n); });
    }
  }
}

inline void normalize(const NormalizeRows& job) {
  job.length > kLongRun ? normalize_rows<true>(job) : normalize_rows<false>(job);
}

inline void softmax(const float* x, float* y, int64_t rows, int64_t length, bool logarithm) {
  (length > kLongRun ? softmax_rows<true> : softmax_rows<false>)(x, y, rows, length, logarithm);
}

}  // namespace
}  // namespace sprat::cpu
