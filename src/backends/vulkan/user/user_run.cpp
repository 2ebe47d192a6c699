#include "backends/vulkan/user/user_run.h"

#include <set>

#include "backends/vulkan/device/gpu_memory.h"
#include "backends/vulkan/device/recording.h"
#include "backends/vulkan/user/user_shader.h"

namespace sprat::vulkan {
namespace {

// What a user's workgroup does is unknown. This is a hundred operations for each of a hundred invocations.
constexpr double kWorkOfAGroup = 10'000;

class QueuedRun final : public UserRun, public std::enable_shared_from_this<QueuedRun> {
 public:
  explicit QueuedRun(std::shared_ptr<Gpu> gpu) : gpu_(std::move(gpu)) {}
  QueuedRun(const QueuedRun&) = delete;
  QueuedRun& operator=(const QueuedRun&) = delete;
  ~QueuedRun() override { close(); }

  SharedMemory enqueue(const UserDispatch& dispatch) override {
    check_open();
    const Traits& traits = gpu_->device.traits();
    PipelineSpec spec = spec_of(dispatch, traits);
    Queued queued = {.groups = dispatch.groups,
                     .push_constants = {dispatch.push_constants.begin(), dispatch.push_constants.end()}};
    for (const SharedMemory& input : dispatch.inputs) {
      try {
        queued.buffers.push_back(storage_to_read(*input));
      } catch (const Error& error) {
        throw error.within(cat("input ", queued.buffers.size()));
      }
    }

    const std::lock_guard lock(mutex_);
    check_open();
    const backend::StatisticsScope counting(statistics_);
    const std::shared_ptr<GpuMemory> output = GpuMemory::allocate(gpu_, dispatch.output_bytes);
    output->set_queue(this, [run = weak_from_this()] {
      if (const auto alive = run.lock()) alive->flush();
    });
    queued.pipeline = gpu_->pipelines.request(std::move(spec));
    queued.buffers.push_back(output->storage());
    queued.output = output;
    expiring_.insert(output);
    queue_.push_back(std::move(queued));
    return output;
  }

  void keep(const SharedMemory& value) override {
    const std::lock_guard lock(mutex_);
    check_open();
    if (!GpuMemory::of(*value, *gpu_).is_queued_by(this)) {
      fail(ErrorCode::invalid_handle, "the value is foreign to this run, which did not make it");
    }
    expiring_.erase(std::static_pointer_cast<GpuMemory>(value));
  }

  void end() override {
    const std::lock_guard lock(mutex_);
    submit_queue();
    close();
  }

  backend::Statistics statistics() const override {
    const std::lock_guard lock(mutex_);
    return statistics_;
  }

 private:
  using Held = std::shared_ptr<const GpuMemory::Storage>;
  using WeakValue = std::weak_ptr<GpuMemory>;
  struct Queued {
    std::shared_ptr<const Pipeline> pipeline;
    /// The output is last.
    std::vector<Held> buffers;
    WeakValue output;
    std::array<int64_t, 3> groups{};
    std::vector<std::byte> push_constants;
  };

  void check_open() const {
    if (has_ended_)
      fail(ErrorCode::invalid_argument,
           "the run has ended, and nothing can be enqueued or kept outside a run; begin another");
  }

  // Without our lock, since another run may have to submit its work first.
  Held storage_to_read(backend::DeviceMemory& value) const {
    GpuMemory& memory = GpuMemory::of(value, *gpu_);
    if (!memory.is_queued_by(this)) memory.settle();
    if (const int64_t most = gpu_->device.traits().max_range; memory.bytes() > most) {
      fail(ErrorCode::invalid_argument, "it has ", memory.bytes(), " bytes, but a binding holds at most ",
           most);
    }
    return memory.storage();
  }

  void flush() {
    const std::lock_guard lock(mutex_);
    submit_queue();
  }

  // A failure ends the run.
  void submit_queue() {
    if (queue_.empty()) return;
    const backend::StatisticsScope counting(statistics_);
    try {
      const Device::Use use(gpu_->device);
      Recording recording(gpu_->device);
      for (const Queued& queued : queue_) recording.clear(queued.buffers.back()->range);
      for (const Queued& queued : queue_) record(queued, recording);
      recording.end();
      recording.run();
      queue_.clear();
      if (statistics_.compilations > std::exchange(saved_compilations_, statistics_.compilations))
        gpu_->pipelines.save_cache();
    } catch (const std::exception&) {
      close();
      throw;
    }
  }

  void record(const Queued& queued, Recording& recording) const {
    gpu_->pipelines.wait(*queued.pipeline);
    const backend::PhaseTimer timer(&backend::Statistics::record_seconds);
    std::vector<Range> ranges;
    ranges.reserve(queued.buffers.size());
    for (const Held& buffer : queued.buffers) ranges.push_back(buffer->range);
    double work = kWorkOfAGroup;
    for (const int64_t count : queued.groups) work *= static_cast<double>(count);
    recording.dispatch(
        {.pipeline = queued.pipeline.get(),
         .bindings = ranges,
         .written = ranges.size() - 1,
         .push_constants = queued.push_constants,
         .groups = queued.groups,
         .work = static_cast<int64_t>(std::min(work, static_cast<double>(gpu_->device.traits().max_work)))});
  }

  // What was never computed expires too, kept or not.
  void close() noexcept {
    const auto expire = [](const WeakValue& weak) {
      if (const auto value = weak.lock()) value->expire();
    };
    has_ended_ = true;
    for (const Queued& queued : queue_) expire(queued.output);
    for (const WeakValue& value : expiring_) expire(value);
    queue_.clear();
    expiring_.clear();
  }

  std::shared_ptr<Gpu> gpu_;
  std::atomic<bool> has_ended_ = false;
  mutable std::mutex mutex_;
  std::vector<Queued> queue_;
  std::set<WeakValue, std::owner_less<>> expiring_;
  backend::Statistics statistics_;
  int64_t saved_compilations_ = 0;
};

}  // namespace

std::shared_ptr<UserRun> begin_user_run(std::shared_ptr<Gpu> gpu) {
  const Device::Use use(gpu->device);
  return std::make_shared<QueuedRun>(std::move(gpu));
}

}  // namespace sprat::vulkan
