// Places buffers in one block of memory, so that those never alive together share bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sprat::backend {

/// Alive from step `first` through step `last`.
struct Lifetime {
  int64_t bytes = 0;
  int64_t first = 0;
  int64_t last = 0;
};

struct ArenaPlan {
  /// One a buffer, each a multiple of kAlignment.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Takes O(n log n) time.
ArenaPlan plan_arena(std::span<const Lifetime> buffers);

}  // namespace sprat::backend
