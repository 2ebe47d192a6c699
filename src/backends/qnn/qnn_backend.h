// The back end for Qualcomm's NPU.
#pragma once

#include "backend/backend.h"
#include "backends/qnn/options.h"

namespace sprat::qnn {

/// Throws device_failed, with the way to get them, if QNN's libraries are missing.
std::unique_ptr<backend::Backend> open_backend(const Options& options);

}  // namespace sprat::qnn
