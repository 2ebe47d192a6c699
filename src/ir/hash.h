// Combining hashes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sprat::ir {

/// The hash of a sequence, from the hash of its start and its next item.
constexpr size_t hash_next(size_t start, uint64_t item) {
  const uint64_t mixed = (start + item + 1) * 0x9e3779b97f4a7c15;
  return (mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9;
}

}  // namespace sprat::ir
