#include "runtime/settings.h"

#include "base/error.h"
#include "base/thread_pool.h"

namespace sprat::runtime {

Settings Settings::over(const Settings& stored) const {
  return {.threads = threads ? threads : stored.threads,
          .memory_limit = memory_limit ? memory_limit : stored.memory_limit,
          .strict = strict ? strict : stored.strict,
          .verify_weights = verify_weights ? verify_weights : stored.verify_weights,
          .seed = seed ? seed : stored.seed};
}

void Settings::check() const {
  if (const int count = threads.value_or(0); count < 0 || count > ThreadPool::kMaxThreads) {
    fail(ErrorCode::invalid_configuration, "threads is ", count, "; give a count up to ",
         ThreadPool::kMaxThreads, ", or 0 for all cores");
  }
  if (seed.value_or(0) < 0) fail(ErrorCode::invalid_configuration, "the seed is negative; give 0 or more");
  if (const int64_t bytes = memory_limit.value_or(0); bytes < 0) {
    fail(ErrorCode::invalid_configuration, "the memory limit is ", bytes,
         "; give a number of bytes, or 0 for none");
  }
}

}  // namespace sprat::runtime
