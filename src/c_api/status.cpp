#include "c_api/status.h"

#include <algorithm>
#include <new>

namespace sprat::c_api {
namespace {

thread_local Message thread_message;

constexpr sprat_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return SPRAT_INVALID_ARGUMENT;
    case ErrorCode::invalid_model: return SPRAT_INVALID_MODEL;
    case ErrorCode::unsupported: return SPRAT_UNSUPPORTED;
    case ErrorCode::invalid_input: return SPRAT_INVALID_INPUT;
    case ErrorCode::io: return SPRAT_IO;
    case ErrorCode::out_of_memory: return SPRAT_OUT_OF_MEMORY;
    case ErrorCode::invalid_handle: return SPRAT_INVALID_HANDLE;
    case ErrorCode::invalid_configuration: return SPRAT_INVALID_CONFIGURATION;
    case ErrorCode::damaged_binary: return SPRAT_DAMAGED_BINARY;
    case ErrorCode::other_version: return SPRAT_OTHER_VERSION;
    case ErrorCode::other_device: return SPRAT_OTHER_DEVICE;
    case ErrorCode::suboptimal: return SPRAT_SUBOPTIMAL;
    case ErrorCode::profile_unavailable: return SPRAT_PROFILE_UNAVAILABLE;
    case ErrorCode::aborted: return SPRAT_ABORTED;
    case ErrorCode::timed_out: return SPRAT_TIMED_OUT;
    case ErrorCode::device_failed: return SPRAT_DEVICE_FAILED;
    case ErrorCode::self_test_failed: return SPRAT_SELF_TEST_FAILED;
  }
  return SPRAT_INTERNAL;
}

// Of a message that is too long, the middle goes: the place comes first, and the way out last.
sprat_status report(sprat_status status, std::string_view text) {
  constexpr std::string_view kGap = "...";
  char* end = thread_message.data();
  if (text.size() >= thread_message.size()) {
    const auto is_inside_character = [&](size_t at) { return (text[at] & 0xc0) == 0x80; };
    size_t head = thread_message.size() / 2 - kGap.size();
    size_t tail = text.size() - head;
    while (head > 0 && is_inside_character(head)) --head;
    while (tail < text.size() && is_inside_character(tail)) ++tail;
    end = std::ranges::copy(kGap, std::copy_n(text.begin(), head, end)).out;
    text.remove_prefix(tail);
  }
  *std::ranges::copy(text, end).out = '\0';
  return status;
}

}  // namespace

const Message& last_message() { return thread_message; }

std::optional<ErrorCode> code_of(sprat_status status) {
  for (auto code = ErrorCode{}; status_of(code) != SPRAT_INTERNAL;
       code = static_cast<ErrorCode>(static_cast<int>(code) + 1)) {
    if (status_of(code) == status) return code;
  }
  return std::nullopt;
}

sprat_status report_exception() noexcept {
  constexpr std::string_view kNoMemory = "there is not enough memory; free some, or use smaller sizes";
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(SPRAT_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::length_error&) {
    return report(SPRAT_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::exception& error) {
    return report(SPRAT_INTERNAL, error.what());
  } catch (...) {
    return report(SPRAT_INTERNAL, "a callback threw an exception; make it return instead");
  }
}

}  // namespace sprat::c_api

const char* sprat_status_name(sprat_status status) {
  if (status == SPRAT_OK) return "ok";
  if (status == SPRAT_INTERNAL) return "internal";
  const auto code = sprat::c_api::code_of(status);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return code ? to_string(*code).data() : "unknown";
}

const char* sprat_error_message() { return sprat::c_api::last_message().data(); }
