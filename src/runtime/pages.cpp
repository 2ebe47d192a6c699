#include "runtime/pages.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace sprat::runtime {

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Pages::reserve(int64_t bytes) {
  if (data_ != nullptr && bytes <= size_) return;
  Memory::check_size(bytes);
  // A multiple of every system's page. Those that are never touched cost nothing.
  constexpr int64_t kGrain = 64 << 10;
  const int64_t size = round_up(std::max({bytes, 2 * size_, kGrain}), kGrain);
  void* mapped = data_ != nullptr
                     ? mremap(data_, size_, size, MREMAP_MAYMOVE)
                     : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    fail(ErrorCode::out_of_memory, "cannot allocate ", size, " bytes of state: the process is out of memory");
  }
  data_ = static_cast<std::byte*>(mapped);
  size_ = size;
}

}  // namespace sprat::runtime
