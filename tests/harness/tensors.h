// Making and comparing tensors in tests.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace sprat::testing {

/// Floats are uniform in [-1, 1), signed integers in [-8, 8], unsigned ones in [0, 8]. A seed gives the
/// same values on every machine.
ir::Tensor random_tensor(DType dtype, ir::Ints shape, uint64_t seed);

/// One tensor an input of the graph. `sizes[i]` is the value of the symbol s<i>.
std::vector<ir::Tensor> random_inputs(const ir::Graph& graph, const ir::Ints& sizes = {}, uint64_t seed = 0);

/// The types are equal, and no float is further off than `tolerance` times the largest finite expected
/// magnitude. NaNs, infinities, integers and booleans must match.
::testing::AssertionResult close(const ir::Tensor& actual, const ir::Tensor& expected,
                                 double tolerance = 1e-5);
::testing::AssertionResult close(const std::vector<ir::Tensor>& actual,
                                 const std::vector<ir::Tensor>& expected, double tolerance = 1e-5);

/// The types and bits are equal, except that any NaN matches any other.
::testing::AssertionResult identical(const ir::Tensor& actual, const ir::Tensor& expected);
::testing::AssertionResult identical(const std::vector<ir::Tensor>& actual,
                                     const std::vector<ir::Tensor>& expected);

}  // namespace sprat::testing
