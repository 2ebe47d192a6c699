// Arithmetic in which each step needs the one before.
#include <algorithm>
#include <cmath>
#include <vector>

#include "host/functions/operands.h"
#include "host/wide.h"

namespace sprat::host {
namespace {

// (x[outer, n, inner]) gives each element combined with all those before it along the middle axis.
template <class T, T (*combine)(T, T)>
void running(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {3, 3});
  expect_call(std::ranges::equal(operands[0].shape, y.shape), attrs);
  const T* x = checked_elements<T>(operands[0], attrs);
  T* result = checked_elements<T>(y, attrs);
  const int64_t inner = y.shape[2];
  const int64_t block = y.shape[1] * inner;
  SignalMeter meter;
  for (int64_t outer = 0; outer < y.shape[0]; ++outer, x += block, result += block) {
    for (int64_t i = 0; i < block; ++i) {
      result[i] = i < inner ? x[i] : combine(result[i - inner], x[i]);
      meter.add();
    }
  }
}

double log_add_exp(double a, double b) {
  const double high = greater(a, b);
  return std::isfinite(high) ? high + std::log1p(std::exp(-std::abs(a - b))) : high;
}

// (float64[count, n, n]) gives [count], by Gaussian elimination with partial pivoting.
void determinants(const ir::CallAttrs& attrs, Operands operands, const Array& y) {
  expect_form(attrs, operands, y, {3, 1});
  const int64_t n = operands[0].shape[1];
  expect_call(operands[0].shape[0] == y.shape[0] && operands[0].shape[2] == n, attrs);
  const double* x = checked_elements<double>(operands[0], attrs);
  double* result = checked_elements<double>(y, attrs);
  std::vector<double> matrix(n * n);
  double* a = matrix.data();
  SignalMeter meter;
  for (int64_t item = 0; item < y.shape[0]; ++item) {
    std::copy_n(x + item * n * n, n * n, a);
    double value = 1;
    for (int64_t k = 0; k < n; ++k) {
      int64_t pivot = k;
      for (int64_t i = k; i < n; ++i) {
        if (std::abs(a[i * n + k]) > std::abs(a[pivot * n + k]) || std::isnan(a[i * n + k])) pivot = i;
      }
      if (pivot != k) std::swap_ranges(a + k * n, a + k * n + n, a + pivot * n);
      value *= pivot == k ? a[k * n + k] : -a[k * n + k];
      for (int64_t i = k + 1; i < n && a[k * n + k] != 0; ++i) {
        const double factor = a[i * n + k] / a[k * n + k];
        for (int64_t j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
        meter.add(n);
      }
    }
    result[item] = value;
  }
}

constexpr Function kSequentialFunctions[] = {
    {"determinants", determinants},
    {"running_integer_product", running<int64_t, times<int64_t>>},
    {"running_log_sum_exp", running<double, log_add_exp>},
    {"running_product", running<double, times<double>>},
};

}  // namespace

std::span<const Function> sequential_functions() { return kSequentialFunctions; }

}  // namespace sprat::host
