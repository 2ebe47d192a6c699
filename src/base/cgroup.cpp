#include "base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "base/arithmetic.h"

namespace sprat {
namespace {

// These two read the files of cgroup v2, or else those of v1. "max" and -1 mean that there is no limit.
int64_t processors_in(const std::string& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup" + group + "/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : INT64_MAX;
}

int64_t memory_in(const std::string& group) {
  int64_t bytes = 0;
  if (!(std::ifstream("/sys/fs/cgroup" + group + "/memory.max") >> bytes)) {
    std::ifstream("/sys/fs/cgroup/memory" + group + "/memory.limit_in_bytes") >> bytes;
  }
  return bytes > 0 ? bytes : INT64_MAX;
}

int64_t tightest(std::string_view controller, int64_t (*limit_in)(const std::string& group)) {
  int64_t limit = limit_in("");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t path = line.find(":/");
    const bool applies = line.starts_with("0::") || line.find(cat(":", controller, ",")) < path ||
                         line.find(cat(":", controller, ":")) < path;
    if (path == std::string::npos || !applies) continue;
    for (std::string group = line.substr(path + 1); !group.empty(); group.resize(group.rfind('/'))) {
      limit = std::min(limit, limit_in(group));
    }
  }
  return limit;
}

}  // namespace

int64_t cgroup_processors() { return tightest("cpu", processors_in); }

int64_t cgroup_memory_bytes() { return tightest("memory", memory_in); }

}  // namespace sprat
