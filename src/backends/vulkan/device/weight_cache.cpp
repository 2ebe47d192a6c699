#include "backends/vulkan/device/weight_cache.h"

#include <algorithm>

namespace sprat::vulkan {

WeightCache::Pin WeightCache::find(uint64_t checksum, int64_t bytes) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.checksum == checksum && entry.buffer.range().bytes == bytes;
  });
  return found == entries_.end() ? nullptr : pin(found, lock);
}

WeightCache::Pin WeightCache::add(uint64_t checksum, Buffer buffer) {
  std::unique_lock lock(mutex_);
  return pin(entries_.insert(entries_.begin(), {checksum, std::move(buffer)}), lock);
}

WeightCache::Pin WeightCache::pin(Entries::iterator entry, std::unique_lock<std::mutex>& lock) {
  ++entry->pins;
  lock.unlock();  // If the pin cannot be made, it is released at once.
  return {&entry->buffer, [this, entry](const Buffer* /*buffer*/) {
            if (device_.is_forked()) return;
            const std::lock_guard relock(mutex_);
            --entry->pins;
            entries_.splice(entries_.begin(), entries_, entry);
            shrink_to(idle_limit_);
          }};
}

void WeightCache::trim() {
  if (device_.is_forked()) return;
  const std::lock_guard lock(mutex_);
  shrink_to(0);
}

void WeightCache::shrink_to(int64_t idle_bytes) {
  entries_.remove_if([&](const Entry& entry) {
    if (entry.pins > 0) return false;
    if (entry.buffer.range().bytes > idle_bytes) return true;
    idle_bytes -= entry.buffer.range().bytes;
    return false;
  });
}

}  // namespace sprat::vulkan
