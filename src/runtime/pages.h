// Memory that grows without being copied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace sprat::runtime {

class Pages {
 public:
  Pages() = default;
  Pages(Pages&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages();

  /// Keeps the contents, though perhaps at another address, which is never null. Throws out_of_memory.
  void reserve(int64_t bytes);
  std::byte* data() const { return data_; }

 private:
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace sprat::runtime
