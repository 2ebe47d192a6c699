#include "backends/vulkan/plan/executor.h"

#include <algorithm>
#include <cstring>
#include <list>

#include "backend/timeline.h"
#include "backends/vulkan/device/gpu_memory.h"
#include "backends/vulkan/device/recording.h"
#include "backends/vulkan/plan/flows.h"
#include "base/signal.h"
#include "spirv/module.h"
#include "spirv/prune.h"

namespace sprat::vulkan {
namespace {

using backend::Activity;
using backend::PhaseTimer;
using backend::RunArguments;
using backend::Statistics;

// An app may take turns among a few buffers, as it does among its frames.
constexpr size_t kKeptRecordings = 4;

/// The inputs or the outputs of one run. Those of the host lie end to end in one buffer.
struct Edge {
  Edge(const ir::Ints& sizes, Purpose use)
      : bytes(sizes), purpose(use), ranges(sizes.size()), held(sizes.size()) {}

  const ir::Ints& bytes;
  Purpose purpose;
  /// As kernels see each.
  std::vector<Range> ranges;
  std::vector<std::shared_ptr<const GpuMemory::Storage>> held;
  /// What the host sees, and what kernels see, which is the same where memory is unified.
  Range on_host;
  Range on_device;
};

class Executor final : public backend::BoundPart {
 public:
  Executor(Gpu& gpu, Weights& weights, Plan plan)
      : gpu_(gpu),
        weights_(weights),
        plan_(std::move(plan)),
        inputs_(plan_.input_bytes, Purpose::upload),
        outputs_(plan_.output_bytes, Purpose::download) {}

  int64_t workspace_bytes() const override { return 0; }
  std::vector<backend::StepInfo> steps() const override { return plan_.steps; }
  std::vector<backend::StepFlow> flows() const override { return flows_of(plan_); }

  void run(const RunArguments& arguments) override {
    std::optional<backend::ActivityTimer> timer(std::in_place, Activity::prepare);
    const Device::Use use(gpu_.device);
    const auto let_go = [](Executor* self) { self->release(); };
    const std::unique_ptr<Executor, decltype(let_go)> holding(this);
    const int64_t compilations = backend::statistics().compilations;
    if (recordings_.empty()) prepare();

    arena_ = borrow(Purpose::device, plan_.arena_bytes);
    place(inputs_, arguments.device_inputs, 0);
    place(outputs_, arguments.device_outputs, std::ssize(plan_.faults) * kPlacement);
    timer.emplace(Activity::upload);
    upload(arguments);
    timer.emplace(Activity::prepare);
    backend::Timeline* timeline = backend::timeline();
    Recording& recording = recording_for(timeline != nullptr);
    timer.emplace(Activity::launch);
    timeline ? run_timed(recording, *timeline) : recording.run();
    timer.emplace(Activity::download);
    report_faults();
    download(arguments);
    timer.emplace(Activity::prepare);
    if (backend::statistics().compilations > compilations) gpu_.pipelines.save_cache();
  }

 private:
  struct Kept {
    /// Whether it is timed, and the identities of its buffers.
    std::vector<uint64_t> key;
    Recording recording;
  };

  // The device's clock has another zero, so its work goes in the middle of the host's wait.
  void run_timed(Recording& recording, backend::Timeline& timeline) const {
    const double submitted = timeline.now();
    recording.run();
    const double waited = timeline.now() - submitted;
    std::optional<backend::ActivityTimer> timer(std::in_place, Activity::profiling);
    const std::vector<Recording::Interval> times = recording.dispatch_times();
    timer.reset();
    if (times.empty()) return;
    const double start = submitted + std::max(0.0, waited - times.back().start - times.back().seconds) / 2;
    for (size_t i = 0; i < times.size(); ++i)
      timeline.add_step(plan_.commands[i].step, start + times[i].start, times[i].seconds, true);
  }

  // The workers compile while this thread uploads, and then while it records.
  void prepare() {
    pipelines_.clear();
    for (const Variant& variant : plan_.variants) {
      const auto code = [variant, slots = plan_.slots] {
        std::vector<uint32_t> words = spirv::without_dead_calls(spirv_of(variant.shader), variant.constants);
        spirv::merge_bindings_above(slots, words);
        return words;
      };
      pipelines_.push_back(gpu_.pipelines.request({.name = "a kernel",
                                                   .code_key = cat(static_cast<int>(variant.shader)),
                                                   .spirv = code,
                                                   .bindings = {true, static_cast<uint32_t>(plan_.slots)},
                                                   .constants = variant.constants}));
    }
    for (const Place& place : plan_.places) {
      if (place.kind == Place::Kind::weights) blocks_[place.index] = weights_.resident(place.index);
    }
    const std::span words = std::as_bytes(std::span(plan_.parameters));
    parameters_ = {};
    parameters_ = gpu_.buffers.take(Purpose::upload, std::ssize(words));
    std::ranges::copy(words, parameters_.range().mapped);
  }

  // Asks for the buffer that the same request got last time.
  Range borrow(Purpose purpose, int64_t bytes) {
    const size_t turn = lease_count_++;
    if (bytes == 0) return {};
    leases_.at(turn) = gpu_.buffers.take(purpose, bytes, last_identities_[turn]);
    last_identities_[turn] = leases_[turn].range().identity;
    return leases_[turn].range().part(0, bytes);
  }

  void place(Edge& edge, std::span<backend::DeviceMemory* const> given, int64_t reserved) {
    const auto is_given = [&](size_t i) { return i < given.size() && given[i] != nullptr; };
    int64_t total = reserved;
    for (size_t i = 0; i < edge.bytes.size(); ++i)
      total += is_given(i) ? 0 : round_up(edge.bytes[i], kPlacement);
    edge.on_host = borrow(edge.purpose, total);
    edge.on_device = gpu_.device.traits().is_unified ? edge.on_host : borrow(Purpose::device, total);
    int64_t offset = reserved;
    for (size_t i = 0; i < edge.bytes.size(); ++i) {
      if (is_given(i)) {
        edge.held[i] = GpuMemory::of(*given[i], gpu_).storage();
        edge.ranges[i] = edge.held[i]->range;
      } else {
        edge.ranges[i] = edge.on_device.part(offset, round_up(edge.bytes[i], kPlacement));
        offset += edge.ranges[i].bytes;
      }
    }
  }

  void release() noexcept {
    for (Lease& lease : leases_) lease = {};
    lease_count_ = 0;
    for (Edge* edge : {&inputs_, &outputs_}) std::ranges::fill(edge->held, nullptr);
  }

  void upload(const RunArguments& arguments) const {
    const PhaseTimer timer(&Statistics::upload_seconds);
    for (size_t i = 0; i < inputs_.bytes.size(); ++i) {
      if (inputs_.held[i] || inputs_.bytes[i] == 0) continue;
      copy_checking_signal(arguments.inputs[i], inputs_.bytes[i],
                           inputs_.on_host.mapped + inputs_.ranges[i].offset);
      ++backend::statistics().uploads;
      backend::statistics().upload_bytes += inputs_.bytes[i];
    }
  }

  void download(const RunArguments& arguments) const {
    const PhaseTimer timer(&Statistics::download_seconds);
    for (size_t i = 0; i < outputs_.bytes.size(); ++i) {
      if (outputs_.held[i] || outputs_.bytes[i] == 0) continue;
      copy_checking_signal(outputs_.on_host.mapped + outputs_.ranges[i].offset, outputs_.bytes[i],
                           arguments.outputs[i]);
      ++backend::statistics().downloads;
      backend::statistics().download_bytes += outputs_.bytes[i];
    }
  }

  void report_faults() const {
    for (size_t i = 0; i < plan_.faults.size(); ++i) {
      std::array<int64_t, 2> report{};
      std::memcpy(report.data(), outputs_.on_host.mapped + i * kPlacement, sizeof report);
      if (report[0] == 0) continue;
      const auto& [origin, axis, size] = plan_.faults[i];
      if (!axis)
        fail(ErrorCode::invalid_input, origin,
             ": an integer is divided by zero; check the inputs that the divisor comes from");
      fail(ErrorCode::invalid_input, origin, ": the index ", report[1], " is out of range for axis ", *axis,
           ", of size ", size, "; check the inputs that the indices come from");
    }
  }

  Recording& recording_for(bool is_timed) {
    key_.assign({is_timed ? 1U : 0U, arena_.identity});
    for (const Edge* edge : {&inputs_, &outputs_}) {
      key_.push_back(edge->on_host.identity);
      key_.push_back(edge->on_device.identity);
      for (const Range& range : edge->ranges) key_.push_back(range.identity);
    }
    if (const auto found = std::ranges::find(recordings_, key_, &Kept::key); found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
    } else {
      if (recordings_.size() == kKeptRecordings) recordings_.pop_back();
      recordings_.push_front({key_, record(is_timed)});
    }
    return recordings_.front().recording;
  }

  Range range_of(const Place& place) const {
    switch (place.kind) {
      case Place::Kind::input: return inputs_.ranges[place.index];
      case Place::Kind::output: return outputs_.ranges[place.index];
      case Place::Kind::weights: return blocks_.at(place.index);
      case Place::Kind::faults: return outputs_.on_device.part(place.index * kPlacement, kPlacement);
      default: return arena_.part(place.index, round_up(place.bytes, kPlacement));
    }
  }

  Recording record(bool is_timed) const {
    const bool is_staged = !gpu_.device.traits().is_unified;
    Recording recording(gpu_.device, is_timed ? plan_.commands.size() : 0);
    if (is_staged) recording.copy(inputs_.on_host, inputs_.on_device);
    if (!plan_.faults.empty())
      recording.clear(outputs_.on_device.part(0, std::ssize(plan_.faults) * kPlacement));
    for (size_t i = 0; i < plan_.commands.size(); ++i) {
      check_signal();
      const Command& command = plan_.commands[i];
      const Pipeline& pipeline = ready_pipeline(command);
      const PhaseTimer timer(&Statistics::record_seconds);
      // Operands that are absent still need a buffer.
      std::array<Range, kOperandSlots + 1> ranges;
      ranges.fill(parameters_.range().part(static_cast<int64_t>(i) * kParameterBytes, kParameterBytes));
      for (size_t slot = 0; slot < plan_.slots; ++slot) {
        const auto& [place, offset, bytes] = command.bindings[slot];
        if (place < 0) continue;
        const Range whole = range_of(plan_.places[place]);
        ranges[slot + 1] = whole.part(offset, std::min(bytes, whole.bytes - offset));
      }
      recording.dispatch({.pipeline = &pipeline,
                          .bindings = std::span(ranges).first(plan_.slots + 1),
                          .written = 1,
                          .groups = command.groups,
                          .work = command.work});
    }
    if (is_staged) recording.copy(outputs_.on_device, outputs_.on_host);
    recording.end();
    return recording;
  }

  const Pipeline& ready_pipeline(const Command& command) const {
    try {
      gpu_.pipelines.wait(*pipelines_[command.variant]);
    } catch (const Error& error) {
      check_signal();
      const backend::StepInfo& step = plan_.steps[command.step];
      fail(error.code(), step.origin, ": ", step.kernel, ": ", error.what(),
           "; update the driver, or exclude the node from this back end");
    }
    return *pipelines_[command.variant];
  }

  Gpu& gpu_;
  Weights& weights_;
  Plan plan_;

  std::vector<std::shared_ptr<const Pipeline>> pipelines_;
  std::map<int64_t, Range> blocks_;
  Lease parameters_;
  /// The last one used is at the front.
  std::list<Kept> recordings_;

  // For the run in progress. The leases are the arena, and up to two for each edge.
  std::array<Lease, 5> leases_;
  std::array<uint64_t, 5> last_identities_{};
  size_t lease_count_ = 0;
  Range arena_;
  Edge inputs_;
  Edge outputs_;
  std::vector<uint64_t> key_;
};

}  // namespace

std::unique_ptr<backend::BoundPart> make_executor(Gpu& gpu, Weights& weights, Plan plan) {
  return std::make_unique<Executor>(gpu, weights, std::move(plan));
}

}  // namespace sprat::vulkan
