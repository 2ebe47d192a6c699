// Exceptions to statuses: none crosses the C boundary.
#pragma once

#include <sprat/sprat.h>

#include <array>
#include <optional>

#include "base/error.h"

namespace sprat::c_api {

/// Of a fixed size, so that a lack of memory can be reported. It holds a path and a screen of text.
using Message = std::array<char, 8192>;

/// This thread's.
const Message& last_message();

/// Nothing for SPRAT_OK, SPRAT_INTERNAL and numbers that are no status.
std::optional<ErrorCode> code_of(sprat_status status);

/// Makes the exception that is being handled this thread's message.
sprat_status report_exception() noexcept;

template <class Work>
sprat_status guarded(const Work& work) noexcept {
  try {
    work();
    return SPRAT_OK;
  } catch (...) {
    return report_exception();
  }
}

}  // namespace sprat::c_api
