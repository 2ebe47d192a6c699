#pragma once

#include "base/error.h"

namespace sprat::qnn {

/// Ends a lowering. The cause follows the node's name, as a back end's refusal does.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... cause) {
  fail(ErrorCode::unsupported, cause...);
}

}  // namespace sprat::qnn
