#include "diagnose/difference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "host/wide.h"

namespace sprat::diagnose {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Older exporters add -10,000 to the scores. Where such a number is no mask's, the positive ones are as
// large.
constexpr double kMildestMask = -9000;
// Rounding the other way is rare, so more steps off than this are a wrong rounding, such as truncation.
constexpr double kMostTippedShare = 0.1;
constexpr int64_t kAlwaysAllowedTips = 4;

bool is_ordinary(double value) { return std::isfinite(value) && value > kMaskFill; }

bool is_usual(double value) { return std::isfinite(value) && value > kMildestMask; }

// Reads the elements in order, as doubles.
class Numbers {
 public:
  explicit Numbers(const ir::Tensor& tensor) : tensor_(tensor.aligned()), size_(tensor.size()) {}

  double next() {
    const int64_t within = position_ % host::kBlock;
    if (within == 0) {
      host::load({tensor_.dtype(), tensor_.shape(), tensor_.bytes().data()}, {position_},
                 std::min(host::kBlock, size_ - position_), block_.data());
    }
    ++position_;
    return block_[within];
  }

 private:
  ir::Tensor tensor_;
  int64_t size_;
  int64_t position_ = 0;
  std::array<double, host::kBlock> block_{};
};

Difference compare_exactly(const ir::Tensor& actual, const ir::Tensor& expected) {
  Difference difference;
  const int64_t width = size_of(expected.dtype());
  const int64_t size = expected.size();
  for (int64_t i = 0; i < size; ++i) {
    if (std::memcmp(&actual.bytes()[i * width], &expected.bytes()[i * width], width) == 0) continue;
    if (difference.count++ == 0) difference = {1, 0, i, actual.number_at(i), expected.number_at(i), 1};
  }
  difference.noise = static_cast<double>(difference.count) / static_cast<double>(size);
  return difference;
}

}  // namespace

double usual_size(const ir::Tensor& tensor) {
  // In long double, so that the squares of float64 do not overflow.
  long double sum = 0;
  Numbers numbers(tensor);
  const int64_t size = tensor.size();
  for (int64_t i = 0; i < size; ++i) {
    if (const double value = numbers.next(); is_usual(value)) sum += static_cast<long double>(value) * value;
  }
  return static_cast<double>(std::sqrt(sum / std::max<int64_t>(size, 1)));
}

Difference compare(const ir::Tensor& actual, const ir::Tensor& expected, Allowance allowance) {
  const int64_t size = expected.size();
  if (actual.shape() != expected.shape())
    return {.error = kInfinity,
            .noise = kInfinity,
            .count = size,
            .shapes = std::pair(actual.shape(), expected.shape())};
  if (actual == expected) return {};
  const bool is_whole = !is_float(actual.dtype());
  const bool is_stepped = is_whole && allowance.one_step;
  if (is_whole && !is_stepped && actual.dtype() == expected.dtype()) return compare_exactly(actual, expected);

  // Where zeros alone are expected there is no scale, so differences count as they are.
  const double typical = usual_size(expected);
  const double scale = typical > 0 ? typical : 1;
  Difference difference;
  double squares = 0;
  Numbers actuals(actual);
  Numbers expecteds(expected);
  for (int64_t i = 0; i < size; ++i) {
    const double got = actuals.next();
    const double wanted = expecteds.next();
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (allowance.narrow_floats && wanted <= kMaskFill && got <= kNarrowMaskFill) continue;
    double error = kInfinity;
    if (std::isfinite(got) && std::isfinite(wanted)) {
      const double gap = std::abs(got - wanted);
      error = is_whole && !is_stepped ? 1 : (gap - (is_stepped ? 1 : 0)) / (std::abs(wanted) + scale);
      const double share = is_usual(wanted) ? gap / scale : error;
      squares += share * share;
    } else {
      squares = kInfinity;
    }
    if (difference.count == 0 || error > difference.error)
      difference = {error, 0, i, got, wanted, difference.count};
    ++difference.count;
  }
  const auto share_of = [&](double total) { return total / static_cast<double>(std::max<int64_t>(size, 1)); };
  difference.noise = std::sqrt(share_of(squares));
  if (is_stepped && !allowance.narrow_floats) {
    const double tipped = share_of(static_cast<double>(difference.count - kAlwaysAllowedTips));
    if (tipped > kMostTippedShare) difference.error = std::max(difference.error, tipped);
  }
  return difference;
}

Extent extent_of(const ir::Tensor& tensor) {
  Extent extent;
  Numbers numbers(tensor);
  for (int64_t left = is_float(tensor.dtype()) ? tensor.size() : 0; left > 0; --left) {
    const double value = numbers.next();
    if (is_ordinary(value)) extent.largest = std::max(extent.largest, std::abs(value));
    extent.has_nan |= std::isnan(value);
    extent.has_infinity |= value == kInfinity;
  }
  return extent;
}

}  // namespace sprat::diagnose
