// Integer arithmetic on sizes.
#pragma once

#include <cstdint>
#include <span>

#include "base/error.h"

namespace sprat {

/// For `count >= 0` and `step > 0`.
constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return divide_up(count, step) * step; }

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorCode::invalid_model, "a size overflows 64 bits");
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail(ErrorCode::invalid_model, "a size overflows 64 bits");
  return result;
}

inline int64_t product(std::span<const int64_t> sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) result = checked_multiply(result, size);
  return result;
}

}  // namespace sprat
