// Two kinds of failure: the user's (Error) and our own broken invariant (InternalError).
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "base/text.h"

namespace sprat {

/// Stable: programs branch on these, so codes are only ever added.
enum class ErrorCode {
  invalid_argument,
  invalid_model,
  unsupported,
  invalid_input,
  io,
  out_of_memory,
  invalid_handle,
  invalid_configuration,
  damaged_binary,
  other_version,
  other_device,
  suboptimal,
  profile_unavailable,
  aborted,
  timed_out,
  device_failed,
  self_test_failed,
};

std::string_view to_string(ErrorCode code);

/// Something that the user can mend. The message names the place, the cause and the way out.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

  /// The same error with "place: " in front.
  Error within(std::string_view place) const { return {code_, cat(place, ": ", what())}; }

 private:
  ErrorCode code_;
};

class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void fail_with_parts(ErrorCode code, std::initializer_list<TextPart> message);

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... message) {
  fail_with_parts(code, {TextPart(message)...});
}

[[noreturn]] void internal_error(std::string_view what, const char* file = __builtin_FILE(),
                                 int line = __builtin_LINE());

/// Checks an invariant of our own, in every kind of build.
inline void ensure(bool holds, std::string_view what, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  if (!holds) [[unlikely]] {
    internal_error(what, file, line);
  }
}

}  // namespace sprat
