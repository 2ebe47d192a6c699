// Working memory for the functions whose need grows with their operands. A back end lends it from its arena,
// where the forecast and the memory limit see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ir/attributes.h"

namespace sprat::host {

/// What the call would borrow, given the shapes of its first operand and its result.
int64_t scratch_bytes(const ir::CallAttrs& attrs, std::span<const int64_t> operand,
                      std::span<const int64_t> result);

/// While it lives, this thread's calls use that memory, which is aligned to kAlignment.
class ScratchLoan {
 public:
  explicit ScratchLoan(std::span<std::byte> memory) : before_(std::exchange(lent(), memory)) {}
  ScratchLoan(const ScratchLoan&) = delete;
  ScratchLoan& operator=(const ScratchLoan&) = delete;
  ~ScratchLoan() { lent() = before_; }

  /// Once in a call. Without a loan that is large enough, the elements lie in `spare`.
  template <class T>
  static std::span<T> borrow(size_t count, std::vector<T>& spare) {
    if (count <= lent().size() / sizeof(T)) return {reinterpret_cast<T*>(lent().data()), count};
    spare.resize(count);
    return spare;
  }

 private:
  static std::span<std::byte>& lent() {
    thread_local std::span<std::byte> memory;
    return memory;
  }

  std::span<std::byte> before_;
};

}  // namespace sprat::host
