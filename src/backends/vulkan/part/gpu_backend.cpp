#include <bit>

#include "backends/vulkan/device/gpu_memory.h"
#include "backends/vulkan/part/context.h"
#include "backends/vulkan/part/support.h"
#include "backends/vulkan/user/user_run.h"
#include "backends/vulkan/vulkan_backend.h"

namespace sprat::vulkan {
namespace {

// A round trip takes a tenth of a millisecond or more, and a copy some gigabytes a second. These are
// estimates.
constexpr backend::Overhead kRoundTrip = {.per_call = 5'000'000, .per_byte = 10};

class GpuBackend final : public Backend {
 public:
  GpuBackend(std::shared_ptr<Gpu> gpu, Options options)
      : gpu_(std::move(gpu)), options_(std::move(options)) {}

  std::string_view name() const override { return options_.name; }
  std::string configuration() const override { return to_string(options_); }
  std::string stored_configuration() const override { return to_string(Options{.name = options_.name}); }
  backend::Limits limits() const override { return {.channels_last = true, .widen_halves = true}; }
  backend::Overhead overhead() const override { return kRoundTrip; }
  bool holds_halves(backend::Precision precision) const override {
    return precision == backend::Precision::fp16;
  }
  std::optional<std::string> refusal(const ir::Node& node) const override { return refusal_of(node); }

  std::unique_ptr<const backend::Context> compile(std::vector<ir::Graph> parts, ThreadPool& /*pool*/,
                                                  backend::Precision precision) const override {
    return compile_parts(gpu_, std::move(parts),
                         precision == backend::Precision::fp16 ? precision : backend::Precision::fp32);
  }
  backend::LoadedContext load(const backend::LoadArguments& arguments) const override {
    return load_parts(gpu_, arguments);
  }

  const Adapter& adapter() const override { return gpu_->device.adapter(); }
  const backend::MemorySpace& space() const override { return *gpu_; }
  std::shared_ptr<UserRun> begin_run() const override { return begin_user_run(gpu_); }
  void retire() const override { gpu_->device.retire(); }

  Handles handles() const override {
    Handles handles = gpu_->device.handles();
    handles.lock_queue = [gpu = gpu_] { gpu->device.lock_queue(); };
    handles.unlock_queue = [gpu = gpu_] { gpu->device.unlock_queue(); };
    return handles;
  }

  SharedMemory wrap(uint64_t buffer, int64_t offset, int64_t bytes) const override {
    return GpuMemory::wrap(gpu_, std::bit_cast<VkBuffer>(buffer), offset, bytes);
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  Options options_;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const Options& options) {
  return std::make_unique<GpuBackend>(Gpu::open(options), options);
}

std::unique_ptr<Backend> adopt_backend(const Handles& handles, const Options& options) {
  return std::make_unique<GpuBackend>(Gpu::adopt(handles, options), options);
}

}  // namespace sprat::vulkan
