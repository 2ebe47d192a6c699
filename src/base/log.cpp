#include "base/log.h"

#include <cstdio>
#include <mutex>

namespace sprat {
namespace {

struct Log {
  std::mutex mutex;
  LogSink sink;
  LogLevel level = LogLevel::warning;
};

// Never destroyed, because other threads may log at exit.
Log& the_log() {
  static Log* const instance = new Log;
  return *instance;
}

}  // namespace

void set_log_sink(LogSink sink, LogLevel level) {
  const std::lock_guard lock(the_log().mutex);
  the_log().level = sink ? level : LogLevel::warning;
  the_log().sink.swap(sink);
}

void log_message(LogLevel level, const std::string& message) {
  const std::lock_guard lock(the_log().mutex);
  if (level > the_log().level) return;
  if (the_log().sink) return the_log().sink(level, message);
  static_cast<void>(std::fprintf(stderr, "sprat: %s\n", message.c_str()));
}

}  // namespace sprat
