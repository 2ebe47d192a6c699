#include "runtime/arena.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace sprat::runtime {

Buffer::Buffer(const Buffer& other) : outside_(other.outside_), arena_(other.arena_), offset_(other.offset_) {
  if (arena_) ++arena_->block_at(offset_)->references;
}

Buffer::~Buffer() {
  if (!arena_) return;
  const auto block = arena_->block_at(offset_);
  if (--block->references > 0) return;
  arena_->bytes_in_use_ -= block->end - block->offset;
  arena_->blocks_.erase(block);
}

Buffer Arena::take(int64_t bytes) {
  if (bytes > capacity()) Memory::check_size(bytes);
  // No block is empty, so that its offset tells it from the others.
  bytes = round_up(std::max<int64_t>(bytes, 1), kAlignment);

  int64_t offset = blocks_.empty() ? 0 : blocks_.back().end;
  auto next = blocks_.end();
  if (offset - bytes_in_use_ >= bytes) {
    offset = 0;
    for (next = blocks_.begin(); next != blocks_.end() && next->offset - offset < bytes; ++next) {
      offset = next->end;
    }
  }
  if (offset + bytes > capacity()) grow(offset + bytes);
  blocks_.insert(next, {offset, offset + bytes, 1});
  bytes_in_use_ += bytes;
  return {this, offset};
}

std::vector<Arena::Block>::iterator Arena::block_at(int64_t offset) {
  return std::partition_point(blocks_.begin(), blocks_.end(),
                              [&](const Block& block) { return block.offset < offset; });
}

void Arena::grow(int64_t bytes) {
  // Sizes that creep up would otherwise move the arena every time. Pages never touched cost nothing.
  const int64_t roomy = std::min(capacity() + capacity() / 2, Memory::machine_bytes());
  if (blocks_.empty()) memory_ = Memory();  // So that the old and the new are not resident together.
  Memory larger(std::max(bytes, roomy));
  for (const Block& block : blocks_) {
    std::memcpy(larger.data() + block.offset, memory_.data() + block.offset, block.end - block.offset);
  }
  memory_ = std::move(larger);
}

}  // namespace sprat::runtime
