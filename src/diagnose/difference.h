// How far a tensor is from what it should be.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "ir/tensor.h"

namespace sprat::diagnose {

using Tensors = std::map<std::string, ir::Tensor>;

inline constexpr double kLargestHalf = 65504;
/// Exporters fill masks with this or less, to mean minus infinity. In 16 bits, the second will do.
inline constexpr double kMaskFill = -1e9;
inline constexpr double kNarrowMaskFill = -16384;

struct Difference {
  /// The largest |actual - expected| / (|expected| + the root mean square of all expected). It is infinite
  /// for another shape, NaN or infinity, and 1 or more for an integer that should be exact.
  double error = 0;
  /// The root mean square of the differences, over that of the expected values.
  double noise = 0;
  /// The element with that error, in row-major order; or -1 if all are equal or the shapes are not.
  int64_t position = -1;
  double actual = 0;
  double expected = 0;
  /// How many elements are not equal.
  int64_t count = 0;
  /// The actual and the expected one, if they differ.
  std::optional<std::pair<ir::Ints, ir::Ints>> shapes;
};

/// What counts as no error.
struct Allowance {
  /// Quantised values may be a step off, since one near the middle of two can round either way.
  bool one_step = false;
  /// In 16 bits that happens to many, and a mask's fill becomes another very negative number.
  bool narrow_floats = false;
};

Difference compare(const ir::Tensor& actual, const ir::Tensor& expected, Allowance allowance = {});

/// The root mean square, without masks' fills.
double usual_size(const ir::Tensor& tensor);

struct Extent {
  /// The greatest finite magnitude, but for masks' fills.
  double largest = 0;
  bool has_nan = false;
  /// Minus infinity does not count, since masks are made of it.
  bool has_infinity = false;
};

/// All zeros for a tensor of integers.
Extent extent_of(const ir::Tensor& tensor);

}  // namespace sprat::diagnose
