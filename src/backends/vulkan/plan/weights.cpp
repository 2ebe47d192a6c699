#include "backends/vulkan/plan/weights.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/vulkan/plan/pieces.h"
#include "base/checksum.h"
#include "base/signal.h"

namespace sprat::vulkan {
namespace {

// Small enough that much of a model fits the cache of idle weights, and large enough to be few.
constexpr int64_t kBlockBytes = 32 << 20;
// A transposition reads so many streams at once, and writes whole cache lines.
constexpr int64_t kStreams = 16;

ir::Ints numbers_of(const WeightLayout& layout) {
  ir::Ints numbers = {layout.bytes, layout.from.offset, static_cast<int64_t>(layout.from.dtype),
                      static_cast<int64_t>(layout.dtype)};
  for (const Ints* list : {&layout.from.shape, &layout.from.strides, &layout.strides})
    numbers.insert(numbers.end(), list->begin(), list->end());
  return numbers;
}

template <class From, class To>
void move_run(const std::byte* from, int64_t step, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, from + i * step * int64_t{sizeof(From)}, sizeof element);
    const To converted(element);
    std::memcpy(to + i * sizeof(To), &converted, sizeof converted);
  }
}

auto mover_for(DType from, DType to) {
  if (from != to) return move_run<float, Float16>;
  if (size_of(to) == 4) return move_run<uint32_t, uint32_t>;
  return size_of(to) == 2 ? move_run<uint16_t, uint16_t> : move_run<uint8_t, uint8_t>;
}

// The last axis of the layout is dense.
void lay_out(const std::byte* source, const WeightLayout& layout, std::byte* target) {
  const View& from = layout.from;
  const int64_t last = from.rank() - 1;
  const int64_t step = from.strides[last];
  const int64_t from_width = size_of(from.dtype);
  const int64_t to_width = size_of(layout.dtype);
  source += from.offset * from_width;
  if (last == 0 && step == 1 && from.dtype == layout.dtype)
    return copy_checking_signal(source, from.size() * to_width, target);

  // The other axes go in the order in which the source lies.
  ir::Ints order(last);
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t axis) { return from.shape[axis] == 1; });
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::abs(from.strides[axis]); });
  const auto move = mover_for(from.dtype, layout.dtype);
  const int64_t run = step == 1 ? from.shape[last] : kStreams;
  SignalMeter meter;
  for (int64_t first = 0; first < from.shape[last]; first += run) {
    const int64_t count = std::min(run, from.shape[last] - first);
    Ints position(last);
    int64_t at = first * step;
    int64_t to = first;
    for (int64_t left = from.size() / from.shape[last]; left > 0; --left) {
      meter.add(count);
      move(source + at * from_width, step, count, target + to * to_width);
      for (const int64_t axis : order) {
        const int64_t moves = ++position[axis] < from.shape[axis] ? 1 : 1 - std::exchange(position[axis], 0);
        at += moves * from.strides[axis];
        to += moves * layout.strides[axis];
        if (moves == 1) break;
      }
    }
  }
}

}  // namespace

Weights::Location Weights::place(const ir::Tensor& constant, const WeightLayout& layout) {
  const std::lock_guard lock(mutex_);
  std::pair key(constant.bytes().data(), numbers_of(layout));
  if (const auto found = locations_.find(key); found != locations_.end()) return found->second;
  if (blocks_.empty() || blocks_.back().pin || blocks_.back().bytes + layout.bytes > kBlockBytes)
    blocks_.emplace_back();
  Block& block = blocks_.back();
  const Location location = {blocks_.size() - 1, block.bytes};
  block.members.push_back({constant, layout, block.bytes});
  block.bytes += round_up(layout.bytes, kPlacement);
  locations_.emplace(std::move(key), location);
  return location;
}

int64_t Weights::bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t total = 0;
  for (const Block& block : blocks_) total += block.bytes;
  return total;
}

Range Weights::resident(size_t number) {
  const std::lock_guard lock(mutex_);
  Block& block = blocks_[number];
  if (block.pin) return block.pin->range();
  const backend::PhaseTimer timer(&backend::Statistics::upload_seconds);
  uint64_t contents = 0;
  for (const auto& [constant, layout, offset] : block.members) {
    const auto [begin, end] = byte_span(layout.from);
    const Ints numbers = numbers_of(layout);
    contents = checksum(constant.bytes().subspan(begin, end - begin),
                        checksum(std::as_bytes(std::span(numbers)), contents));
  }
  block.pin = gpu_.weights.find(contents, block.bytes);
  // The cache hears of it only once all of it has arrived.
  if (!block.pin) block.pin = gpu_.weights.add(contents, upload(block));
  for (const Member& member : block.members) member.constant.evict();
  return block.pin->range();
}

Buffer Weights::upload(const Block& block) {
  const auto allocate = [&] {
    return Buffer(gpu_.device, gpu_.buffers.class_for(Purpose::device), block.bytes);
  };
  Buffer buffer = [&] {
    try {
      return allocate();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory) throw;
      gpu_.trim();
      return allocate();
    }
  }();
  const Range& range = buffer.range();
  const Memory staged(range.mapped ? 0 : range.bytes);
  for (const auto& [constant, layout, offset] : block.members)
    lay_out(constant.bytes().data(), layout, (range.mapped ? range.mapped : staged.data()) + offset);
  if (!range.mapped) gpu_.write(staged.data(), range);
  backend::statistics().weight_uploads += std::ssize(block.members);
  backend::statistics().weight_upload_bytes += block.bytes;
  return buffer;
}

}  // namespace sprat::vulkan
