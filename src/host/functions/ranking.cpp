#include "host/functions/ranking.h"

#include <algorithm>

namespace sprat::host {

[[gnu::noinline]] void load_keys(const ConstArray& x, Row row, int64_t count, uint64_t* keys) {
  if (is_float(x.dtype)) {
    double values[kBlock];
    load(x, row, count, values);
    for (int64_t i = 0; i < count; ++i) keys[i] = key_of(values[i]);
    return;
  }
  load(x, row, count, keys);
  const uint64_t bias = x.dtype == DType::u64 ? 0 : uint64_t{1} << 63U;
  for (int64_t i = 0; i < count; ++i) keys[i] ^= bias;
}

[[gnu::noinline]] void bring_least_forward(std::span<Ranked> items, int64_t count, bool sorted) {
  check_signal();
  Ranked* first = items.data();
  std::nth_element(first, first + count - 1, first + items.size());
  if (sorted) std::sort(first, first + count - 1);
}

}  // namespace sprat::host
