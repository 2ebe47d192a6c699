// The process's open devices. Opening one is costly, so there is one for each configuration, shared by every
// compile and program. All of this is safe from any thread, after fork, and at exit.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace sprat::backend {

/// How to open one configuration of a back end.
struct Recipe {
  /// The same for all spellings of one configuration.
  std::string configuration;
  /// It holds what it has made so far by RAII, so that a failure leaves nothing behind.
  std::function<std::unique_ptr<Backend>()> open;
};

/// The open device, or else a new one. It closes with its last user, and never overlaps with its successor.
/// Threads that want it meanwhile wait; those that want another do not. If `open` throws, so does this, and
/// the next caller tries again.
std::shared_ptr<const Backend> acquire(const Recipe& recipe);

/// Shares a context, which keeps its back end open until it is freed.
std::shared_ptr<const Context> share(std::shared_ptr<const Backend> backend,
                                     std::unique_ptr<const Context> context);

/// While one exists, on any thread, no device closes.
class KeepWarm {
 public:
  KeepWarm();
  KeepWarm(const KeepWarm&) = delete;
  KeepWarm& operator=(const KeepWarm&) = delete;
  ~KeepWarm();
};

/// Since the process began.
struct DeviceCounters {
  std::string configuration;
  int64_t opened = 0;
  int64_t closed = 0;
  int64_t failed = 0;
  /// How often an open device was handed out again.
  int64_t reused = 0;
  int64_t contexts_created = 0;
  int64_t contexts_freed = 0;
};

/// For each configuration that was ever asked for, by name.
std::vector<DeviceCounters> device_counters();

}  // namespace sprat::backend
