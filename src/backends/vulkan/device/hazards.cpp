#include "backends/vulkan/device/hazards.h"

#include <algorithm>

namespace sprat::vulkan {

bool Hazards::Ranges::overlaps(const Range& range) const {
  const auto after = ends_.lower_bound({range.buffer, range.offset + range.bytes});
  if (after == ends_.begin()) return false;
  const auto& [start, end] = *std::prev(after);
  return start.first == range.buffer && end > range.offset;
}

void Hazards::Ranges::add(const Range& range) {
  Range all = range;
  while (overlaps(all)) {
    const auto other = std::prev(ends_.lower_bound({all.buffer, all.offset + all.bytes}));
    const int64_t end = std::max(all.offset + all.bytes, other->second);
    all.offset = std::min(all.offset, other->first.second);
    all.bytes = end - all.offset;
    ends_.erase(other);
  }
  ends_.emplace(std::pair(all.buffer, all.offset), all.offset + all.bytes);
}

bool Hazards::needs_barrier(const Range& written, std::span<const Range> read) {
  const bool conflicts =
      written_.overlaps(written) || read_.overlaps(written) ||
      std::ranges::any_of(read, [&](const Range& range) { return written_.overlaps(range); });
  if (conflicts) *this = {};
  written_.add(written);
  for (const Range& range : read) read_.add(range);
  return conflicts;
}

}  // namespace sprat::vulkan
