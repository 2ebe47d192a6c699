#include "harness/allocations.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/memory.h"
#include "base/memory_audit.h"

namespace sprat::testing {
namespace {

// Relaxed, or they would order all threads and so hide races from the sanitiser.
constexpr auto kRelaxed = std::memory_order_relaxed;
std::atomic<int64_t> heap_allocations = 0;
std::atomic<int64_t> heap_releases = 0;
std::atomic<bool> failure_is_armed = false;
std::atomic<bool> shortage_lasts = false;
std::atomic<int64_t> successes_left = 0;

bool must_fail() {
  if (!failure_is_armed.load(kRelaxed)) return false;
  const int64_t left = successes_left.fetch_sub(1, kRelaxed);
  return left == 0 || (left < 0 && shortage_lasts.load(kRelaxed));
}

void* allocate_or_null(size_t bytes,
                       std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  void* block = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), sizeof(void*));
  if (must_fail() || posix_memalign(&block, boundary, std::max<size_t>(bytes, 1)) != 0) return nullptr;
  heap_allocations.fetch_add(1, kRelaxed);
  return block;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void release(void* block) {
  if (block != nullptr) heap_releases.fetch_add(1, kRelaxed);
  std::free(block);
}

bool runs_out(const FailureSweep& sweep, int64_t successes, Shortage shortage) {
  try {
    const FailingAllocation failing(successes, shortage);
    sweep.attempt();
    return false;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::out_of_memory)
        << "at allocation " << successes << ": " << error.what();
    return true;
  }
}

}  // namespace

int64_t allocation_count() { return heap_allocations + Memory::allocation_count(); }
int64_t live_allocations() { return heap_allocations - heap_releases + live_memory_blocks(); }

FailingAllocation::FailingAllocation(int64_t successes, Shortage shortage) {
  set_memory_refusal(must_fail);
  successes_left = successes;
  shortage_lasts = shortage == Shortage::lasting;
  failure_is_armed = true;
}

FailingAllocation::~FailingAllocation() { failure_is_armed = false; }

bool FailingAllocation::happened() { return successes_left < 0; }

int64_t fail_each_allocation(const FailureSweep& sweep) {
  // What is made on first use and kept for good is no leak.
  sweep.prepare();
  sweep.attempt();
  sweep.finish();

  int64_t thrown = 0;
  for (const Shortage shortage : {Shortage::brief, Shortage::lasting}) {
    bool happened = true;
    for (int64_t successes = 0; happened && !::testing::Test::HasFailure(); successes += sweep.stride) {
      const int64_t before = live_allocations();
      sweep.prepare();
      const bool threw = runs_out(sweep, successes, shortage);
      happened = FailingAllocation::happened();
      sweep.finish();
      const int64_t leaked = live_allocations() - before;
      EXPECT_LE(leaked, 0) << "when allocation " << successes << " fails";
      EXPECT_TRUE(happened || !threw) << "it ran out of memory by itself";
      thrown += threw;
    }
  }
  return thrown;
}

}  // namespace sprat::testing

// Every form, because a sanitiser's own do not call one another as the standard library's do.
using sprat::testing::allocate_or_null;
using sprat::testing::or_throw;
using sprat::testing::release;
using std::align_val_t;
using std::nothrow_t;

void* operator new(size_t bytes) { return or_throw(allocate_or_null(bytes)); }
void* operator new[](size_t bytes) { return or_throw(allocate_or_null(bytes)); }
void* operator new(size_t bytes, align_val_t to) { return or_throw(allocate_or_null(bytes, to)); }
void* operator new[](size_t bytes, align_val_t to) { return or_throw(allocate_or_null(bytes, to)); }
void* operator new(size_t bytes, const nothrow_t&) noexcept { return allocate_or_null(bytes); }
void* operator new[](size_t bytes, const nothrow_t&) noexcept { return allocate_or_null(bytes); }
void* operator new(size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return allocate_or_null(bytes, to);
}
void* operator new[](size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return allocate_or_null(bytes, to);
}

void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete[](void* block, size_t) noexcept { release(block); }
void operator delete(void* block, align_val_t) noexcept { release(block); }
void operator delete[](void* block, align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { release(block); }
void operator delete[](void* block, size_t, align_val_t) noexcept { release(block); }
void operator delete(void* block, const nothrow_t&) noexcept { release(block); }
void operator delete[](void* block, const nothrow_t&) noexcept { release(block); }
void operator delete(void* block, align_val_t, const nothrow_t&) noexcept { release(block); }
void operator delete[](void* block, align_val_t, const nothrow_t&) noexcept { release(block); }
