#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace sprat::backend {

/// See StepInfo::flops.
ir::Dim flops_of(const ir::Node& node);

}  // namespace sprat::backend
