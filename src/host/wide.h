// Arithmetic for thirteen element types in three: double, int64_t and uint64_t hold every value of the
// others exactly. A double has over twice a float's digits, so a sum, product, quotient or root that is
// rounded to double and then to a narrower float is the correctly rounded one.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "host/evaluate.h"
#include "host/rows.h"

namespace sprat::host {

/// How many elements are widened at a time, into arrays on the stack.
inline constexpr int64_t kBlock = 256;

/// Calls `visitor(Wide{})` with the wide type of `dtype`.
template <class Visitor>
void visit_wide(DType dtype, const Visitor& visitor) {
  if (is_float(dtype)) return visitor(double{});
  if (dtype == DType::u64) return visitor(uint64_t{});
  return visitor(int64_t{});
}

/// Converts as a cast does. Any byte but 0 is a true boolean.
template <class Wide>
void load(const ConstArray& array, Row row, int64_t count, Wide* values);
template <class Wide>
void store(const Array& array, Row row, int64_t count, const Wide* values);

/// The least and the greatest value of `dtype`; the infinities for floats.
template <class Wide>
Wide least_of(DType dtype);
template <class Wide>
Wide greatest_of(DType dtype);

template <class Wide>
Wide plus(Wide a, Wide b) {
  if constexpr (std::is_integral_v<Wide>) {
    return static_cast<Wide>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return a + b;
  }
}

template <class Wide>
Wide times(Wide a, Wide b) {
  if constexpr (std::is_integral_v<Wide>) {
    return static_cast<Wide>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  } else {
    return a * b;
  }
}

template <class Wide>
Wide lesser(Wide a, Wide b) {
  return b < a || std::isnan(b) ? b : a;
}

template <class Wide>
Wide greater(Wide a, Wide b) {
  return b > a || std::isnan(b) ? b : a;
}

/// The sum of the products of two rows of one element type, which it looks up only once.
template <class Wide>
using Dot = Wide (*)(const std::byte* a, Row in_a, const std::byte* b, Row in_b, int64_t count);
template <class Wide>
Dot<Wide> dot_for(DType dtype);

}  // namespace sprat::host
