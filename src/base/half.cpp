#include "base/half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace sprat {
namespace {

// Rounds straight from double, because going through float would round twice.
uint16_t encode(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const int infinity = (2 * bias + 1) << fraction_bits;
  if (std::isnan(value)) return sign | infinity | (1 << (fraction_bits - 1));
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  const int own_exponent = static_cast<int>(bits >> 52) - 1023;
  if (own_exponent > bias) return sign | infinity;
  const int exponent = std::max(own_exponent, 1 - bias);
  const int dropped = 52 - fraction_bits + exponent - own_exponent;
  if (dropped > 53) return sign;
  constexpr uint64_t kLeadingOne = uint64_t{1} << 52;
  const uint64_t whole = kLeadingOne | (bits & (kLeadingOne - 1));
  const uint64_t to_nearest_even = (uint64_t{1} << (dropped - 1)) - 1 + (whole >> dropped & 1);
  const auto significand = static_cast<int>((whole + to_nearest_even) >> dropped);
  // The significand's leading one carries into the exponent field, as does a round up.
  return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

}  // namespace

Float16::Float16(double value) : bits(encode(value, 10)) {}

Float16::operator float() const {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  float magnitude = 0;
  if (exponent == 31) {
    magnitude = fraction ? std::numeric_limits<float>::quiet_NaN() : std::numeric_limits<float>::infinity();
  } else if (exponent == 0) {
    magnitude = static_cast<float>(fraction) * 0x1p-24f;
  } else {
    magnitude = std::bit_cast<float>((exponent - 15 + 127) << 23 | fraction << 13);
  }
  return bits & 0x8000 ? -magnitude : magnitude;
}

BFloat16::BFloat16(double value) : bits(encode(value, 7)) {}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace sprat
