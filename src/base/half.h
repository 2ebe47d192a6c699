// The 16-bit floating-point formats, for storage: arithmetic goes through float.
#pragma once

#include <bit>
#include <cstdint>

namespace sprat {

struct Float16 {
  Float16() = default;
  /// Rounds to nearest, ties to even.
  explicit Float16(double value);
  explicit operator float() const;

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  /// Rounds to nearest, ties to even.
  explicit BFloat16(double value);
  explicit operator float() const;

  uint16_t bits;
};

// For whole tensors. These take the bits of a float and have no branches, so loops over them are vectorised.

/// Rounds as BFloat16 does, but a NaN keeps the top of its payload.
inline uint16_t bfloat_bits(uint32_t bits) {
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return static_cast<uint16_t>(is_nan ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/// Only for one that is_exact_half.
inline uint16_t half_bits(uint32_t bits) {
  const uint32_t size = bits & 0x7FFFFFFF;
  // Below 2^-14, adding 0.5 leaves the number of steps in the low bits.
  const uint32_t small = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7FF;
  const uint32_t is_small = size < 113U << 23 ? ~0U : 0;
  return static_cast<uint16_t>((small & is_small) | (((size >> 13) - (112 << 10)) & ~is_small) |
                               (bits >> 16 & 0x8000));
}

/// Whether it is finite, and a Float16 holds it exactly.
inline bool is_exact_half(uint32_t bits) {
  const uint32_t size = bits & 0x7FFFFFFF;
  const auto value = std::bit_cast<float>(size);
  const int on_grid = static_cast<int>(size >= 113U << 23) | static_cast<int>(value + 0.5F - 0.5F == value);
  return (on_grid & static_cast<int>(size < 143U << 23) & static_cast<int>((size & 0x1FFF) == 0)) != 0;
}

}  // namespace sprat
