#pragma once

#include "backend/backend.h"

namespace sprat::backend {

inline bool holds_halves(const Backend& backend, Precision precision) {
  return backend.name() == "qnn" || (backend.name() == "vulkan" && precision == Precision::fp16);
}

}  // namespace sprat::backend
