#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/cgroup.h"
#include "base/error.h"
#include "base/memory_audit.h"

namespace sprat {
namespace {

constexpr int64_t kHugePage = 2 << 20;
#if defined(__SANITIZE_ADDRESS__)
constexpr int64_t kMapFrom = INT64_MAX;  // The sanitiser guards only the heap.
#else
constexpr int64_t kMapFrom = 256 << 10;  // The heap would keep freed blocks of this size resident.
#endif

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> live_blocks = 0;
std::atomic<bool (*)()> memory_refusal = nullptr;

int64_t page_size() { return sysconf(_SC_PAGESIZE); }

std::byte* map_pages(int64_t bytes) {
  const int64_t length = round_up(bytes, page_size());
  const int64_t slack = length >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapped);
  if (slack == 0) return start;
  // Only an aligned range can get huge pages.
  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % kHugePage);
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + length, slack - lead);
#if defined(MADV_HUGEPAGE)
  madvise(start + lead, length, MADV_HUGEPAGE);
#endif
  return start + lead;
}

}  // namespace

int64_t Memory::machine_bytes() {
  static const int64_t bytes =
      std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * page_size(), cgroup_memory_bytes());
  return bytes;
}

void Memory::check_size(int64_t bytes) {
  ensure(bytes >= 0, "a negative amount of memory was asked for");
  if (bytes > machine_bytes()) {
    fail(ErrorCode::out_of_memory, "cannot allocate ", bytes >> 20, " MiB: this machine has ",
         machine_bytes() >> 20, " MiB of memory; use smaller inputs or a smaller model");
  }
}

Memory::Memory(int64_t bytes) : size_(bytes) {
  check_size(bytes);
  if (const auto refuses = memory_refusal.load(std::memory_order_relaxed); refuses != nullptr && refuses()) {
    data_ = nullptr;
  } else if (bytes >= kMapFrom) {
    data_ = map_pages(bytes);
  } else if (void* block = nullptr; posix_memalign(&block, kAlignment, bytes > 0 ? bytes : 1) == 0) {
    data_ = static_cast<std::byte*>(block);
  }
  if (data_ == nullptr) {
    fail(ErrorCode::out_of_memory, "cannot allocate ", bytes, " bytes: the process is out of memory");
  }
  allocations.fetch_add(1, std::memory_order_relaxed);
  live_blocks.fetch_add(1, std::memory_order_relaxed);
}

Memory::~Memory() {
  if (data_ == nullptr) return;
  live_blocks.fetch_sub(1, std::memory_order_relaxed);
  if (size_ >= kMapFrom) {
    munmap(data_, size_);
  } else {
    std::free(data_);
  }
}

int64_t Memory::allocation_count() { return allocations.load(std::memory_order_relaxed); }

int64_t live_memory_blocks() { return live_blocks.load(std::memory_order_relaxed); }

void set_memory_refusal(bool (*refuses)()) { memory_refusal.store(refuses, std::memory_order_relaxed); }

}  // namespace sprat
