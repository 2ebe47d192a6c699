// Counting allocations and making them fail. Link sprat_allocations, which replaces `new` and `delete`.
// An allocation is a `new` or a Memory, on any thread.
#pragma once

#include <cstdint>
#include <functional>

namespace sprat::testing {

int64_t allocation_count();
/// Those not yet freed.
int64_t live_allocations();

/// Whether memory comes back after the allocation that fails.
enum class Shortage : uint8_t { brief, lasting };

/// While it lives, the allocation after the next `successes` fails. One at a time.
class FailingAllocation {
 public:
  explicit FailingAllocation(int64_t successes, Shortage shortage = Shortage::brief);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  /// Whether the latest one's turn came.
  static bool happened();
};

struct FailureSweep {
  /// Before each attempt, with memory to spare.
  std::function<void()> prepare = [] {};
  /// It must throw bad_alloc or out_of_memory, or do without the allocation.
  std::function<void()> attempt;
  /// After each attempt, with memory to spare. It frees what the other two have kept.
  std::function<void()> finish = [] {};
  /// Above 1, only each so many allocations fail, for work that makes too many to try them all.
  int64_t stride = 1;
};

/// Makes the attempt with its first allocation failing, then its second, and so on to its last, in both kinds
/// of shortage. Any other error, and any leak, fails the test. Returns how many attempts threw.
int64_t fail_each_allocation(const FailureSweep& sweep);

}  // namespace sprat::testing
