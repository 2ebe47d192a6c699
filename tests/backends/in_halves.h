// The suite's cases on an NPU, which has fixed shapes and computes floats in 16 bits.
#pragma once

#include "backends/suite.h"

namespace sprat::testing {

/// Whatever of the case the back end takes gives the reference's results, within a hundredth of the largest.
/// Floats that 16 bits cannot hold are left out, as inputs and as results.
::testing::AssertionResult agrees_in_halves(const backend::Backend& npu, const Case& test);

}  // namespace sprat::testing
