#include "backends/vulkan/device/gpu.h"

#include <algorithm>
#include <map>

#include "backends/vulkan/device/gpu_memory.h"
#include "backends/vulkan/device/recording.h"
#include "base/exiting.h"
#include "base/log.h"
#include "base/signal.h"

namespace sprat::vulkan {

Gpu::Gpu(std::unique_ptr<Instance> instance, const Handles& handles, const Options& options)
    : device(std::move(instance), handles, options),
      buffers(device),
      weights(device, options.weight_cache),
      pipelines(device, options) {}

std::shared_ptr<Gpu> Gpu::make(std::unique_ptr<Instance> instance, const Handles& handles,
                               const Options& options) {
  // The child of a fork has none of its threads, or the driver's, to wait for.
  const auto close = [](const Gpu* gpu) {
    if (!gpu->device.is_forked() && !process_is_exiting()) delete gpu;
  };
  return {new Gpu(std::move(instance), handles, options), close};
}

std::shared_ptr<Gpu> Gpu::open(const Options& options) {
  // Values may outlive the back end that made them, and must not be foreign to its successor.
  static auto& mutex = *new std::mutex;
  static auto& alive = *new std::map<std::string, std::weak_ptr<Gpu>>;
  const std::lock_guard lock(mutex);
  std::weak_ptr<Gpu>& known = alive[to_string(options)];
  if (std::shared_ptr<Gpu> gpu = known.lock(); gpu && (gpu->device.is_usable() || gpu->device.is_forked()))
    return gpu;

  auto instance = std::make_unique<Instance>(options.validate);
  const Handles handles = instance->open_device(options.device);
  std::shared_ptr<Gpu> gpu = make(std::move(instance), handles, options);
  known = gpu;
  if (const Adapter& adapter = gpu->device.adapter();
      adapter.kind == AdapterKind::software && options.device < 0) {
    log_message(LogLevel::warning,
                cat("Vulkan has no GPU here, so it runs on the software driver ", in_quotes(adapter.name),
                    ", which is much slower than the back end \"cpu\""));
  }
  return gpu;
}

std::shared_ptr<Gpu> Gpu::adopt(const Handles& handles, const Options& options) {
  if (!handles.instance || !handles.physical_device || !handles.device || !handles.queue) {
    fail(ErrorCode::invalid_argument,
         "one of the instance, physical device, device and queue is null; all four are required");
  }
  if (static_cast<bool>(handles.lock_queue) != static_cast<bool>(handles.unlock_queue)) {
    fail(ErrorCode::invalid_argument, "give both lock_queue and unlock_queue, or neither");
  }
  if (options.validate || options.device >= 0) {
    fail(ErrorCode::invalid_argument,
         "the options validate and device are for a device that sprat opens; leave them out");
  }
  return make(nullptr, handles, options);
}

std::shared_ptr<backend::DeviceMemory> Gpu::allocate(int64_t bytes) const {
  return GpuMemory::allocate(std::const_pointer_cast<Gpu>(shared_from_this()), bytes);
}

void Gpu::copy(const Range& from, const Range& to) {
  Recording recording(device);
  recording.copy(from, to);
  recording.end();
  recording.run();
}

int64_t Gpu::staging_bytes() const { return std::min<int64_t>(32 << 20, device.traits().memory_cap / 4); }

void Gpu::write(const std::byte* from, const Range& to) {
  if (to.mapped || to.bytes == 0) return copy_checking_signal(from, to.bytes, to.mapped);
  const Lease staging = buffers.take(Purpose::upload, std::min(to.bytes, staging_bytes()));
  for (int64_t done = 0; done < to.bytes; done += staging_bytes()) {
    const Range piece = staging.range().part(0, std::min(to.bytes - done, staging_bytes()));
    copy_checking_signal(from + done, piece.bytes, piece.mapped);
    copy(piece, to.part(done, piece.bytes));
  }
}

void Gpu::read(const Range& from, std::byte* to) {
  // Memory that the host does not cache is very slow for it to read.
  const bool is_cached = buffers.class_for(Purpose::device) == buffers.class_for(Purpose::download);
  if ((from.mapped && is_cached) || from.bytes == 0) return copy_checking_signal(from.mapped, from.bytes, to);
  const Lease staging = buffers.take(Purpose::download, std::min(from.bytes, staging_bytes()));
  for (int64_t done = 0; done < from.bytes; done += staging_bytes()) {
    const Range piece = staging.range().part(0, std::min(from.bytes - done, staging_bytes()));
    copy(from.part(done, piece.bytes), piece);
    copy_checking_signal(piece.mapped, piece.bytes, to + done);
  }
}

void Gpu::trim() {
  buffers.trim();
  weights.trim();
}

}  // namespace sprat::vulkan
