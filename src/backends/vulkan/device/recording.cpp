#include "backends/vulkan/device/recording.h"

#include <algorithm>

#include "base/signal.h"

namespace sprat::vulkan {
namespace {

// Each costs the device some microseconds, however little it does.
constexpr int64_t kCommandsPerSubmission = 1024;
constexpr uint32_t kSetsPerPool = 64;

constexpr VkPipelineStageFlags kOurStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kOurWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kOurAccesses = kOurWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

Recording::Recording(Device& device, size_t timed_dispatches) : device_(device), api_(device.api()) {
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = device.handles().queue_family};
  command_pool_ = device.make(api_.CreateCommandPool, api_.DestroyCommandPool, pool, "make a command pool");
  for (Owned<VkFence>& fence : fences_) {
    fence = device.make(api_.CreateFence, api_.DestroyFence,
                        VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "make a fence");
  }
  begin_commands();
  // The app's earlier work on the queue may have written the inputs.
  barrier(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_WRITE_BIT, kOurStages, kOurAccesses);
  ++backend::statistics().recordings;
  if (timed_dispatches == 0 || device.timestamp_bits() == 0) return;

  stamp_room_ = static_cast<uint32_t>(2 * timed_dispatches);
  const VkQueryPoolCreateInfo queries = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                         .queryCount = stamp_room_};
  timestamps_ = device.make(api_.CreateQueryPool, api_.DestroyQueryPool, queries, "make timestamps");
  api_.CmdResetQueryPool(commands_.back(), timestamps_.get(), 0, stamp_room_);
}

void Recording::begin_commands() {
  const VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = command_pool_.get(),
                                           .commandBufferCount = 1};
  device_.check(api_.AllocateCommandBuffers(device_.handle(), &one, &commands_.emplace_back()),
                "make a command buffer");
  const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  device_.check(api_.BeginCommandBuffer(commands_.back(), &info), "record commands");
  work_ = command_count_ = 0;
}

void Recording::barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
                        VkAccessFlags used) {
  const VkMemoryBarrier memory = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = written, .dstAccessMask = used};
  api_.CmdPipelineBarrier(commands_.back(), from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

VkCommandBuffer Recording::next_command(const Range& written, std::span<const Range> read, int64_t work) {
  if (command_count_ == kCommandsPerSubmission ||
      (command_count_ > 0 && work_ + work > device_.traits().max_work)) {
    device_.check(api_.EndCommandBuffer(commands_.back()), "record commands");
    begin_commands();
  }
  ++command_count_;
  work_ += work;
  if (hazards_.needs_barrier(written, read)) {
    barrier(kOurStages, kOurWrites, kOurStages, kOurAccesses);
    ++barriers_;
  }
  return commands_.back();
}

VkDescriptorSet Recording::make_set(const Dispatch& dispatch) {
  if (sets_left_ == 0) {
    const auto storage = static_cast<uint32_t>(device_.traits().storage_buffers);
    const std::array<VkDescriptorPoolSize, 2> sizes = {
        {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, kSetsPerPool},
         {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kSetsPerPool * storage}}};
    const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = kSetsPerPool,
                                             .poolSizeCount = sizes.size(),
                                             .pPoolSizes = sizes.data()};
    descriptor_pools_.push_back(
        device_.make(api_.CreateDescriptorPool, api_.DestroyDescriptorPool, info, "make a descriptor pool"));
    sets_left_ = kSetsPerPool;
  }
  --sets_left_;
  const VkDescriptorSetAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = descriptor_pools_.back().get(),
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &dispatch.pipeline->set_layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  device_.check(api_.AllocateDescriptorSets(device_.handle(), &one, &set), "make a descriptor set");

  std::vector<VkDescriptorBufferInfo> buffers(dispatch.bindings.size());
  std::vector<VkWriteDescriptorSet> writes(buffers.size());
  for (uint32_t i = 0; i < buffers.size(); ++i) {
    const Range& range = dispatch.bindings[i];
    const bool is_uniform = i == 0 && dispatch.pipeline->bindings.has_uniform;
    buffers[i] = {range.buffer, static_cast<VkDeviceSize>(range.offset),
                  static_cast<VkDeviceSize>(range.bytes)};
    writes[i] = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = set,
        .dstBinding = i,
        .descriptorCount = 1,
        .descriptorType = is_uniform ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        .pBufferInfo = &buffers[i]};
  }
  api_.UpdateDescriptorSets(device_.handle(), writes.size(), writes.data(), 0, nullptr);
  return set;
}

void Recording::stamp() {
  if (stamp_count_ < stamp_room_)
    api_.CmdWriteTimestamp(commands_.back(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(),
                           stamp_count_++);
}

void Recording::dispatch(const Dispatch& dispatch) {
  const Pipeline& pipeline = *dispatch.pipeline;
  VkDescriptorSet set = make_set(dispatch);
  VkCommandBuffer commands =
      next_command(dispatch.bindings[dispatch.written], dispatch.bindings, dispatch.work);
  // Stamps take time, so within a command buffer the end of one dispatch is the start of the next.
  if (command_count_ == 1 || dispatches_ == 0) stamp();
  api_.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  api_.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1, &set, 0,
                             nullptr);
  if (!pipeline.bindings.has_uniform) {
    std::array<std::byte, kPushConstantBytes> pushed{};
    std::ranges::copy(dispatch.push_constants, pushed.begin());
    api_.CmdPushConstants(commands, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed.size(),
                          pushed.data());
  }
  api_.CmdDispatch(commands, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
  if (stamp_count_ < stamp_room_) end_stamps_.push_back(stamp_count_);
  stamp();
  ++dispatches_;
}

void Recording::copy(const Range& from, const Range& to) {
  if (from.bytes == 0) return;
  const VkBufferCopy region = {static_cast<VkDeviceSize>(from.offset), static_cast<VkDeviceSize>(to.offset),
                               static_cast<VkDeviceSize>(from.bytes)};
  api_.CmdCopyBuffer(next_command(to.part(0, from.bytes), {&from, 1}, from.bytes), from.buffer, to.buffer, 1,
                     &region);
}

void Recording::clear(const Range& range) {
  api_.CmdFillBuffer(next_command(range, {}, range.bytes), range.buffer, range.offset, range.bytes, 0);
}

void Recording::end() {
  // For the host, and for the app's later work on the queue.
  barrier(kOurStages, kOurWrites, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
          VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
  device_.check(api_.EndCommandBuffer(commands_.back()), "record commands");
  hazards_ = {};
}

void Recording::run() {
  const backend::PhaseTimer timer(&backend::Statistics::device_seconds);
  size_t submitted = 0;
  size_t awaited = 0;
  const auto wait_for_oldest = [&] { return device_.wait(fences_[awaited++ % fences_.size()].get()); };
  try {
    while (awaited < commands_.size()) {
      if (submitted < commands_.size() && submitted - awaited < fences_.size()) {
        check_signal();
        device_.submit(commands_[submitted], fences_[submitted % fences_.size()].get());
        ++submitted;
      } else {
        device_.check(wait_for_oldest(), "finish its work");
      }
    }
  } catch (const std::exception&) {
    while (awaited < submitted) wait_for_oldest();
    throw;
  }
  backend::statistics().dispatches += dispatches_;
  backend::statistics().barriers += barriers_;
}

std::vector<Recording::Interval> Recording::dispatch_times() const {
  if (stamp_count_ == 0) return {};
  std::vector<uint64_t> ticks(stamp_count_);
  device_.check(api_.GetQueryPoolResults(device_.handle(), timestamps_.get(), 0, stamp_count_,
                                         ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                         VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                "read its timestamps");
  const uint64_t valid = UINT64_MAX >> (64 - device_.timestamp_bits());
  const double tick = 1e-9 * device_.properties().limits.timestampPeriod;
  const auto between = [&](size_t from, size_t to) {
    return tick * static_cast<double>((ticks[to] - ticks[from]) & valid);
  };
  std::vector<Interval> times;
  times.reserve(end_stamps_.size());
  for (const uint32_t end : end_stamps_) times.push_back({between(0, end - 1), between(end - 1, end)});
  return times;
}

}  // namespace sprat::vulkan
