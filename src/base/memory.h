// Owned, aligned memory for weights, arenas and tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace sprat {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Uninitialised bytes, aligned to kAlignment. Large blocks come straight from the system, on huge pages
/// where it has them, and go back to it when freed.
class Memory {
 public:
  Memory() = default;
  /// Throws out_of_memory, without trying, for more than the machine has.
  explicit Memory(int64_t bytes);
  Memory(Memory&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Memory& operator=(Memory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Memory();

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

  static int64_t machine_bytes();
  /// Throws out_of_memory for more than the machine has.
  static void check_size(int64_t bytes);

  /// How many blocks this process has made, so that tests can show that a warm run makes none.
  static int64_t allocation_count();

 private:
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace sprat
