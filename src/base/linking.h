#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace sprat {

// In a program that was linked with -static, dlopen succeeds and the driver then crashes.
inline void check_can_load_driver(const char* driver) {
  if (dlsym(RTLD_DEFAULT, "dlopen")) return;
  fail(ErrorCode::device_failed, "a static program cannot load ", driver, "; link it without -static");
}

}  // namespace sprat
