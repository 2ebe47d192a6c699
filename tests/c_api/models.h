// The bytes of small ONNX models whose results are plain to see.
#pragma once

#include <cstdint>
#include <string>

namespace sprat::testing {

inline constexpr int64_t kWidth = 32;

/// y = 2 * factor * x, for a positive float32 x[n,kWidth]. The node "first" multiplies by a matrix that all
/// such models share, "middle" is a Relu, and "last" multiplies by a matrix of this one's own.
std::string scaling_model(float factor);

/// sum = a + b and where = NonZero(sum), for float32 a[n] and b[n].
std::string nonzero_model();

/// y = Reshape(x, shape), for a float32 x[6] and an int64 shape[k]: its rank depends on an input.
std::string reshaping_model();

/// y = Not(x), for a bool x[n].
std::string negating_model();

/// y = SequenceConstruct(StringConcat(x, x)), for a string x[n].
std::string doubling_model();

/// Adds 1 to the int64 scalar x, `trips` times over.
std::string counting_model();

/// new_rows = Concat(rows, x) along axis 1 and y = -new_rows, for float32 x[2,1] and rows[2,n].
std::string appending_model();

/// That many Sin nodes in a row.
std::string chain_model(int nodes);

}  // namespace sprat::testing
