#include "base/error.h"

namespace sprat {

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::invalid_model: return "invalid_model";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::invalid_input: return "invalid_input";
    case ErrorCode::io: return "io";
    case ErrorCode::out_of_memory: return "out_of_memory";
    case ErrorCode::invalid_handle: return "invalid_handle";
    case ErrorCode::invalid_configuration: return "invalid_configuration";
    case ErrorCode::damaged_binary: return "damaged_binary";
    case ErrorCode::other_version: return "other_version";
    case ErrorCode::other_device: return "other_device";
    case ErrorCode::suboptimal: return "suboptimal";
    case ErrorCode::profile_unavailable: return "profile_unavailable";
    case ErrorCode::aborted: return "aborted";
    case ErrorCode::timed_out: return "timed_out";
    case ErrorCode::device_failed: return "device_failed";
    case ErrorCode::self_test_failed: return "self_test_failed";
  }
  internal_error("unknown error code");
}

void fail_with_parts(ErrorCode code, std::initializer_list<TextPart> message) {
  throw Error(code, cat_parts(message));
}

void internal_error(std::string_view what, const char* file, int line) {
  const std::string_view path = file;
  throw InternalError(cat("a fault in sprat itself, please report it: ", what, " (",
                          path.substr(path.rfind('/') + 1), ":", line, ")"));
}

}  // namespace sprat
