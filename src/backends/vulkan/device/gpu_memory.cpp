#include "backends/vulkan/device/gpu_memory.h"

#include <algorithm>

#include "backends/vulkan/device/recording.h"
#include "base/arithmetic.h"

namespace sprat::vulkan {

GpuMemory::GpuMemory(std::shared_ptr<Gpu> gpu, int64_t bytes, Storage storage)
    : gpu_(std::move(gpu)), bytes_(bytes), storage_(std::make_shared<Storage>(std::move(storage))) {}

std::shared_ptr<GpuMemory> GpuMemory::allocate(const std::shared_ptr<Gpu>& gpu, int64_t bytes) {
  if (bytes < 0) fail(ErrorCode::invalid_argument, "a device value cannot have ", bytes, " bytes");
  const Device::Use use(gpu->device);
  Lease lease = gpu->buffers.take(Purpose::device, bytes);
  const Range range = lease.range().part(0, round_up(std::max<int64_t>(bytes, 1), 4));
  return std::make_shared<GpuMemory>(gpu, bytes, Storage{std::move(lease), range});
}

std::shared_ptr<GpuMemory> GpuMemory::wrap(const std::shared_ptr<Gpu>& gpu, VkBuffer buffer, int64_t offset,
                                           int64_t bytes) {
  const Device::Use use(gpu->device);
  const int64_t alignment = gpu->device.traits().alignment;
  if (buffer == VK_NULL_HANDLE) fail(ErrorCode::invalid_argument, "the VkBuffer is null");
  if (offset < 0 || offset % alignment != 0) {
    fail(ErrorCode::invalid_argument, "the buffer's offset is ", offset, "; give a multiple of ", alignment);
  }
  if (bytes <= 0 || bytes % 4 != 0 || bytes > INT64_MAX / 2 - offset) {
    fail(ErrorCode::invalid_argument, "the buffer's range has ", bytes,
         " bytes; give a positive multiple of 4");
  }
  return std::make_shared<GpuMemory>(gpu, bytes,
                                     Storage{.range = {buffer, offset, bytes, nullptr, new_identity()}});
}

GpuMemory& GpuMemory::of(backend::DeviceMemory& memory, const Gpu& gpu) {
  if (&memory.space() != &gpu) {
    fail(ErrorCode::invalid_handle,
         "the value is foreign, from another device; download it, and upload it to this one");
  }
  return static_cast<GpuMemory&>(memory);
}

std::shared_ptr<const GpuMemory::Storage> GpuMemory::storage() const {
  const std::lock_guard lock(mutex_);
  if (!storage_)
    fail(ErrorCode::invalid_handle,
         "the value has expired with the run that made it; keep it before that run ends");
  return storage_;
}

void GpuMemory::set_queue(const void* run, std::function<void()> flush) {
  const std::lock_guard lock(mutex_);
  run_ = run;
  flush_ = std::move(flush);
}

bool GpuMemory::is_queued_by(const void* run) const {
  const std::lock_guard lock(mutex_);
  return run_ == run;
}

void GpuMemory::expire() {
  const std::lock_guard lock(mutex_);
  storage_.reset();
}

bool GpuMemory::overlaps(const backend::DeviceMemory& other) const {
  if (&other.space() != gpu_.get()) return false;
  const Range ours = storage()->range;
  const Range theirs = static_cast<const GpuMemory&>(other).storage()->range;
  return ours.buffer == theirs.buffer && ours.offset < theirs.offset + theirs.bytes &&
         theirs.offset < ours.offset + ours.bytes;
}

void GpuMemory::settle() {
  std::unique_lock lock(mutex_);
  const std::function<void()> flush = flush_;
  lock.unlock();
  if (flush) flush();
  storage();
}

void GpuMemory::download(std::byte* to, int64_t bytes) {
  settle();
  const Device::Use use(gpu_->device);
  const backend::PhaseTimer timer(&backend::Statistics::download_seconds);
  gpu_->read(storage()->range.part(0, bytes), to);
  ++backend::statistics().downloads;
  backend::statistics().download_bytes += bytes;
}

void GpuMemory::upload(const std::byte* from, int64_t bytes) {
  settle();
  const Device::Use use(gpu_->device);
  const backend::PhaseTimer timer(&backend::Statistics::upload_seconds);
  const std::shared_ptr<const Storage> held = storage();
  // A shader sees whole words, so the rest of the last is zeros.
  const int64_t whole = bytes == bytes_ ? bytes / 4 * 4 : bytes;
  gpu_->write(from, held->range.part(0, whole));
  if (bytes == bytes_ && whole < held->range.bytes) {
    std::array<std::byte, 4> last{};
    std::copy(from + whole, from + bytes, last.begin());
    gpu_->write(last.data(), held->range.part(whole, last.size()));
  }
  ++backend::statistics().uploads;
  backend::statistics().upload_bytes += bytes;
}

void GpuMemory::copy(backend::DeviceMemory& from, int64_t bytes) {
  from.settle();
  settle();
  const Device::Use use(gpu_->device);
  const auto source = of(from, *gpu_).storage();
  const auto target = storage();
  Recording recording(gpu_->device);
  recording.copy(source->range.part(0, bytes), target->range);
  recording.end();
  recording.run();
}

}  // namespace sprat::vulkan
