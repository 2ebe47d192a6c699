// The 16-bit floating-point formats, for storage: arithmetic goes through float.
#pragma once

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

}  // namespace sprat
