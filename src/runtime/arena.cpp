#include "runtime/arena.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/signal.h"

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

void Arena::limit(int64_t bytes) {
  limit_ = bytes > 0 ? bytes : INT64_MAX;
  if (capacity() > limit_) trim();
}

void Arena::trim() {
  ensure(blocks_.empty(), "an arena was trimmed during a run");
  memory_ = Memory();
  blocks_ = std::vector<Block>();
}

std::vector<Arena::Block>::iterator Arena::block_at(int64_t offset) {
  return std::partition_point(blocks_.begin(), blocks_.end(),
                              [&](const Block& block) { return block.offset < offset; });
}

void Arena::grow(int64_t bytes) {
  if (bytes > limit_) {
    fail(ErrorCode::out_of_memory, "the run needs at least ", bytes,
         " bytes of working memory, but the memory limit is ", limit_,
         "; raise the limit, or use smaller inputs");
  }
  // Sizes that creep up would otherwise move the arena every time. Pages never touched cost nothing.
  const int64_t roomy = std::min({capacity() + capacity() / 2, Memory::machine_bytes(), limit_});
  if (blocks_.empty()) memory_ = Memory();  // So that the old and the new are not resident together.
  Memory larger(std::max(bytes, roomy));
  for (const Block& block : blocks_) {
    copy_checking_signal(memory_.data() + block.offset, block.end - block.offset,
                         larger.data() + block.offset);
  }
  memory_ = std::move(larger);
}

}  // namespace sprat::runtime
