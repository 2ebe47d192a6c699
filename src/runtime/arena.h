// A session's working memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/memory.h"

namespace sprat::runtime {

class Arena;

/// A counted reference to a block of an arena, or a plain pointer to memory that is someone else's.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::byte* outside) : outside_(outside) {}
  Buffer(const Buffer& other);
  Buffer(Buffer&& other) noexcept
      : outside_(other.outside_), arena_(std::exchange(other.arena_, nullptr)), offset_(other.offset_) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(outside_, other.outside_);
    std::swap(arena_, other.arena_);
    std::swap(offset_, other.offset_);
    return *this;
  }
  ~Buffer();

  /// A block's address holds only until the next Arena::take.
  std::byte* data() const;

 private:
  friend class Arena;
  Buffer(Arena* arena, int64_t offset) : arena_(arena), offset_(offset) {}

  std::byte* outside_ = nullptr;
  Arena* arena_ = nullptr;
  int64_t offset_ = 0;
};

/// One piece of memory that grows as needed. An ordinary run takes a single block of it, planned inside; more
/// are for tensors that outlive their stage. A run that repeats an earlier one's requests gets the same
/// places, and so allocates nothing. It outlives its Buffers.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Aligned to kAlignment. If the arena must grow for it, the other blocks move, with their contents.
  Buffer take(int64_t bytes);

  int64_t capacity() const { return memory_.size(); }
  int64_t bytes_in_use() const { return bytes_in_use_; }

  // These two only while no block is in use.
  /// Beyond this capacity, take() throws out_of_memory. 0 means no limit.
  void limit(int64_t bytes);
  void trim();

 private:
  friend class Buffer;
  struct Block {
    int64_t offset;
    int64_t end;
    int64_t references;
  };

  std::vector<Block>::iterator block_at(int64_t offset);
  void grow(int64_t bytes);

  Memory memory_;
  /// Those in use, by offset.
  std::vector<Block> blocks_;
  int64_t bytes_in_use_ = 0;
  int64_t limit_ = INT64_MAX;
};

inline std::byte* Buffer::data() const { return arena_ ? arena_->memory_.data() + offset_ : outside_; }

}  // namespace sprat::runtime
