// Ordering the elements of any type with one sort.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "host/wide.h"

namespace sprat::host {

/// Equal keys go by their index, so every sort is stable.
struct Ranked {
  uint64_t key;
  int64_t index;
  bool operator<(const Ranked& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

/// Keys that order as the elements do. NaN is the greatest, and the two zeros are equal.
inline uint64_t key_of(double value) {
  constexpr uint64_t kSignBit = uint64_t{1} << 63U;
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  const uint64_t key = bits ^ ((0 - (bits >> 63U)) | kSignBit);
  return std::isnan(value) ? UINT64_MAX : key;
}
/// The same for at most kBlock elements of any type.
void load_keys(const ConstArray& x, Row row, int64_t count, uint64_t* keys);

/// Brings the `count` least to the front, in order if `sorted`, and else with the greatest of them last.
void bring_least_forward(std::span<Ranked> items, int64_t count, bool sorted);

}  // namespace sprat::host
