// What the library has to say besides its errors.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace sprat {

enum class LogLevel : uint8_t { error, warning, info, debug };

/// It must not throw, nor call the library. Calls to it never overlap.
using LogSink = std::function<void(LogLevel, const std::string&)>;

/// For the whole process: messages of `level` and graver go to `sink`. Without one, warnings and errors go to
/// standard error. Once this returns, the earlier sink is not called again.
void set_log_sink(LogSink sink, LogLevel level);

void log_message(LogLevel level, const std::string& message);

}  // namespace sprat
