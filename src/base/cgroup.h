// The limits that a container puts on this process.
#pragma once

#include <cstdint>

namespace sprat {

// Each is the tightest of the process's group and of those above it, or INT64_MAX if there is none.

/// How many processors' worth of time it may use, rounded up.
int64_t cgroup_processors();
int64_t cgroup_memory_bytes();

}  // namespace sprat
