#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace sprat {
namespace {

int64_t allowed_processors() {
#if defined(__linux__)
  if (cpu_set_t set; sched_getaffinity(0, sizeof(set), &set) == 0) return CPU_COUNT(&set);
#endif
  return std::thread::hardware_concurrency();
}

// The processors' worth of time that one cgroup allows. "max" and -1 mean that there is no quota.
int64_t quota_in(const std::string& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup" + group + "/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : ThreadPool::kMaxThreads;
}

// The tightest quota of the process's group and of those above it.
int64_t cgroup_quota() {
  int64_t tightest = quota_in("");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t path = line.find(":/");
    const bool limits_time =
        line.starts_with("0::") || line.find(":cpu,") < path || line.find(":cpu:") < path;
    if (path == std::string::npos || !limits_time) continue;
    for (std::string group = line.substr(path + 1); !group.empty(); group.resize(group.rfind('/'))) {
      tightest = std::min(tightest, quota_in(group));
    }
  }
  return tightest;
}

}  // namespace

int available_threads() {
  return static_cast<int>(std::max<int64_t>(1, std::min(allowed_processors(), cgroup_quota())));
}

}  // namespace sprat
