// Looking at errors in tests.
#pragma once

#include <string>

#include "base/error.h"

namespace sprat::ir {

/// "code: message" for the Error that `action` throws.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return cat(error.code(), ": ", error.what());
  }
  return "no error";
}

}  // namespace sprat::ir
