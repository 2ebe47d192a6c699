#include <sched.h>

#include <algorithm>
#include <thread>

#include "base/cgroup.h"
#include "base/thread_pool.h"

namespace sprat {
namespace {

int64_t allowed_processors() {
#if defined(__linux__)
  if (cpu_set_t set; sched_getaffinity(0, sizeof(set), &set) == 0) return CPU_COUNT(&set);
#endif
  return std::thread::hardware_concurrency();
}

}  // namespace

int available_threads() {
  const int64_t processors = std::min(allowed_processors(), cgroup_processors());
  return static_cast<int>(std::clamp<int64_t>(processors, 1, ThreadPool::kMaxThreads));
}

}  // namespace sprat
