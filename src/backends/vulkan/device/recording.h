// Commands, recorded once and run any number of times.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/vulkan/device/hazards.h"
#include "backends/vulkan/device/pipelines.h"

namespace sprat::vulkan {

struct Dispatch {
  const Pipeline* pipeline = nullptr;
  /// One for each of its bindings.
  std::span<const Range> bindings;
  /// Which of those it writes.
  size_t written = 0;
  std::span<const std::byte> push_constants;
  std::array<int64_t, 3> groups{};
  int64_t work = 0;
};

/// It adds the barriers that the ranges need, and starts a new command buffer once one holds enough work. One
/// thread uses it at a time, and holds a Device::Use. Its buffers and pipelines must be alive when it runs.
class Recording {
 public:
  /// It takes the times of that many dispatches, if the queue can.
  explicit Recording(Device& device, size_t timed_dispatches = 0);

  void dispatch(const Dispatch& dispatch);
  void copy(const Range& from, const Range& to);
  /// The size is a multiple of 4.
  void clear(const Range& range);
  void end();

  /// Submits the command buffers, and asks this thread's signal between them. Whether it returns or throws,
  /// the device has stopped working for it.
  void run();

  struct Interval {
    /// In seconds from that of the first.
    double start;
    double seconds;
  };
  /// Those of the last run, if it was timed.
  std::vector<Interval> dispatch_times() const;

 private:
  VkCommandBuffer next_command(const Range& written, std::span<const Range> read, int64_t work);
  void begin_commands();
  void barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to, VkAccessFlags used);
  VkDescriptorSet make_set(const Dispatch& dispatch);
  void stamp();

  Device& device_;
  const Api& api_;
  Owned<VkCommandPool> command_pool_;
  std::vector<VkCommandBuffer> commands_;
  std::vector<Owned<VkDescriptorPool>> descriptor_pools_;
  /// So many submissions are in flight at most, which keeps the device busy and a cancellation near.
  std::array<Owned<VkFence>, 2> fences_;
  Owned<VkQueryPool> timestamps_;

  Hazards hazards_;
  int64_t work_ = 0;
  int64_t command_count_ = 0;
  uint32_t sets_left_ = 0;
  uint32_t stamp_count_ = 0;
  uint32_t stamp_room_ = 0;
  /// By dispatch, the stamp at its end. The one before is its start.
  std::vector<uint32_t> end_stamps_;
  int64_t dispatches_ = 0;
  int64_t barriers_ = 0;
};

}  // namespace sprat::vulkan
