#include "backends/vulkan/device/buffer_pool.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace sprat::vulkan {
namespace {

constexpr int64_t kHarmlessWaste = 4096;
// Each is an allocation, of which a device may allow only 4,096.
constexpr size_t kMostIdleBuffers = 256;

// Up to an eighth more, so that a sequence which grows by a little does not allocate each time.
int64_t with_room(int64_t bytes) {
  return round_up(
      bytes, std::max(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8), kPlacement));
}

}  // namespace

Lease::~Lease() {
  if (buffer_.empty() || pool_->device_.is_forked()) return;
  const std::lock_guard lock(pool_->mutex_);
  pool_->idle_.splice(pool_->idle_.begin(), buffer_);
  if (pool_->idle_.size() > kMostIdleBuffers) pool_->free_oldest();
}

Lease BufferPool::take(Purpose purpose, int64_t bytes, uint64_t identity) {
  const MemoryClass wanted = class_for(purpose);
  const int64_t cap = device_.traits().memory_cap;
  const int64_t needed = bytes > cap ? bytes : round_up(std::max<int64_t>(bytes, 1), kPlacement);
  Lease lease;
  lease.pool_ = this;
  const std::lock_guard lock(mutex_);
  auto best = idle_.end();
  int64_t idle_bytes = 0;
  for (auto buffer = idle_.begin(); buffer != idle_.end(); ++buffer) {
    const int64_t size = buffer->range().bytes;
    idle_bytes += size;
    if (buffer->memory_class() != wanted || size < needed || (size > kHarmlessWaste && size - bytes > bytes))
      continue;
    if (buffer->range().identity == identity) {
      best = buffer;
      break;
    }
    if (best == idle_.end() || size < best->range().bytes) best = buffer;
  }
  if (best != idle_.end()) {
    lease.buffer_.splice(lease.buffer_.end(), idle_, best);
    ++backend::statistics().reuses;
    return lease;
  }

  const int64_t in_use = total_bytes_ - idle_bytes;
  if (needed > cap - in_use) {
    fail(ErrorCode::out_of_memory, "it needs ", needed, " bytes of the GPU beside the ", in_use,
         " in use, but the cap is ", cap, "; use smaller inputs, or raise it with vulkan:memory_cap=BYTES");
  }
  const int64_t size = with_room(needed) <= (cap - in_use) / 2 ? with_room(needed) : needed;
  while (total_bytes_ + size > cap) free_oldest();
  try {
    lease.buffer_.emplace_back(device_, wanted, size);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || idle_.empty()) throw;
    while (!idle_.empty()) free_oldest();
    lease.buffer_.emplace_back(device_, wanted, size);
  }
  total_bytes_ += size;
  return lease;
}

void BufferPool::trim() {
  if (device_.is_forked()) return;
  const std::lock_guard lock(mutex_);
  while (!idle_.empty()) free_oldest();
}

void BufferPool::free_oldest() {
  total_bytes_ -= idle_.back().range().bytes;
  idle_.pop_back();
}

}  // namespace sprat::vulkan
