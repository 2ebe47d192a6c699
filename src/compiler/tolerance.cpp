#include "compiler/tolerance.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace sprat::compiler {
namespace {

// A mask says nothing of the other elements' size. Beyond this any number is one.
constexpr double kSurelyMask = 1e30;
// So are those below this, such as -10000 and -1e9, if they are that many times as large as all the others.
constexpr double kHighestMask = -5000;
constexpr double kMaskGap = 32;
// An outlier is that many times the median size, as boxes in pixels are beside their scores.
constexpr double kOutlierGap = 16;
// The worst of a million normal errors is five times the usual one.
constexpr double kDeviationsAllowed = 6;
// With any usual tolerance this is below 1, so however noisy the model, a result of zeros does not pass.
constexpr double kMostShare = 0.7;

struct Spread {
  double mean = 0;
  double root_mean_square = 0;
  int64_t nonzero = 0;
};

template <class ValueAt>
Spread spread_of(int64_t count, const ValueAt& value_at) {
  Spread spread;
  double counted = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = value_at(i);
    if (!(std::abs(value) < kSurelyMask)) continue;
    ++counted;
    spread.mean += value;
    spread.root_mean_square += value * value;
    spread.nonzero += value != 0 ? 1 : 0;
  }
  spread.mean /= std::max(counted, 1.0);
  spread.root_mean_square = std::sqrt(spread.root_mean_square / std::max(counted, 1.0));
  return spread;
}

// The largest size of an element that is no mask.
double mask_bound(const ir::Tensor& tensor) {
  double largest = 0;
  double largest_other = 0;
  double least_mask = INFINITY;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const double value = tensor.number_at(i);
    if (!(std::abs(value) < kSurelyMask)) continue;
    largest = std::max(largest, std::abs(value));
    if (value < kHighestMask) {
      least_mask = std::min(least_mask, -value);
    } else {
      largest_other = std::max(largest_other, std::abs(value));
    }
  }
  return least_mask > kMaskGap * largest_other ? largest_other : largest;
}

// Of the elements that are neither zero nor larger than `bound`.
double median_size(const ir::Tensor& tensor, double bound) {
  std::vector<float> sizes;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const double size = std::abs(tensor.number_at(i));
    if (size > 0 && size <= bound) sizes.push_back(static_cast<float>(size));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

// A sum that cancels has the error of its terms, so small elements get the allowance of a usual one.
double absolute_allowance(const ir::Tensor& result, const ir::Tensor* echo, double tolerance) {
  const int64_t count = result.size();
  const double unmasked = mask_bound(result);
  const double usual = std::min(unmasked, std::max(1.0, kOutlierGap * median_size(result, unmasked)));
  const auto root_mean_square = [&](double bound, const auto& value_at) {
    const auto within = [&](int64_t i) { return std::abs(result.number_at(i)) <= bound ? value_at(i) : NAN; };
    return spread_of(count, within).root_mean_square;
  };
  const auto own = [&](int64_t i) { return result.number_at(i); };
  const double whole = unmasked > 0 ? root_mean_square(unmasked, own) : 1;
  // Devices approximate functions such as the sigmoid to within a share of 1, however small the result.
  const double plain = tolerance * std::max(root_mean_square(usual, own), std::min(whole, 1.0));
  if (echo == nullptr) return plain;

  const auto change = [&](int64_t i) { return echo->number_at(i) - own(i); };
  double noise = kDeviationsAllowed * root_mean_square(usual, change);
  // An outlier's change counts only as far as its own size does not cover it.
  for (int64_t i = 0; i < count; ++i) {
    const double size = std::abs(own(i));
    if (size > usual && size <= unmasked && std::isfinite(change(i)))
      noise = std::max(noise, kDeviationsAllowed * std::abs(change(i)) - tolerance * size);
  }
  return std::max(plain, std::min(noise, kMostShare * whole));
}

}  // namespace

Coarseness coarseness_of(const NarrowArithmetic& arithmetic) {
  if (arithmetic.quantizes || arithmetic.has_byte_products) return Coarseness::quantized;
  return arithmetic.has_halves ? Coarseness::sixteen_bits : Coarseness::float32;
}

double usual_tolerance(Coarseness coarseness) {
  // Above what sound back ends differ by, and below what a wrong kernel does.
  return coarseness == Coarseness::float32 ? 1e-3 : coarseness == Coarseness::sixteen_bits ? 0.1 : 0.25;
}

ir::Tensor jittered(const ir::Tensor& input, Coarseness coarseness) {
  if (!is_float(input.dtype())) return input;
  const float reach = coarseness == Coarseness::quantized ? 0x1p-5F : 0x1p-7F;
  std::seed_seq sequence(input.shape().begin(), input.shape().end());
  std::mt19937 generator(sequence);
  Memory memory(std::ssize(input.bytes()));
  visit_dtype(input.dtype(), [&]<class T>(std::type_identity<T>) {
    T* elements = reinterpret_cast<T*>(memory.data());
    for (int64_t i = 0, count = input.size(); i < count; ++i) {
      const float share = static_cast<float>(generator()) * 0x1p-31F - 1;
      elements[i] = T(static_cast<float>(input.number_at(i)) * (1 + reach * share));
    }
  });
  return {input.dtype(), input.shape(), std::move(memory)};
}

format::Expected expectation(ir::Tensor result, const ir::Tensor* echo, double tolerance,
                             Coarseness coarseness) {
  if (echo != nullptr && echo->shape() != result.shape()) echo = nullptr;
  if (is_float(result.dtype())) {
    const double absolute = absolute_allowance(result, echo, tolerance);
    return {std::move(result), static_cast<float>(absolute), static_cast<float>(tolerance)};
  }
  const int64_t count = result.size();
  const Spread own = spread_of(count, [&](int64_t i) { return result.number_at(i); });
  const Spread noise = spread_of(echo != nullptr ? count : 0,
                                 [&](int64_t i) { return echo->number_at(i) - result.number_at(i); });
  const auto allowance = [&](double size) {
    return std::max(tolerance * size,
                    std::min(kDeviationsAllowed * noise.root_mean_square, kMostShare * size));
  };
  const DType dtype = result.dtype();
  format::Expected expected = {std::move(result)};
  if (coarseness == Coarseness::quantized && is_integer(dtype) && size_of(dtype) <= 2) {
    // Steps from a zero point, which lies anywhere.
    const double variance = own.root_mean_square * own.root_mean_square - own.mean * own.mean;
    expected.absolute = static_cast<float>(1 + allowance(std::sqrt(std::max(0.0, variance))));
  } else {
    // Indices and truths have no near miss, but a close call may go either way.
    expected.strays = std::max(static_cast<int64_t>(std::min(tolerance, 1.0) * static_cast<double>(count)),
                               std::min(2 * noise.nonzero, count / 2));
  }
  return expected;
}

}  // namespace sprat::compiler
