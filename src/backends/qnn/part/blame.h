#pragma once

#include "backends/qnn/device/npu.h"

namespace sprat::qnn {

/// As Npu::compile. QNN may fail to finalise operators that it has validated, and names only its inner nodes
/// then. This finds the user's node at which the graph stops compiling, and names that.
std::vector<std::byte> compile_or_blame(const Npu& npu, std::span<const GraphSpec> graphs);

}  // namespace sprat::qnn
