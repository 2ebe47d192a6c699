// The function "fourier": the discrete transform of each row of a [rows, length, 1 or 2] float tensor.
#pragma once

#include <cstdint>

namespace sprat::host {

/// The result is float64 [rows + kFourierSpareRows, length, 2]. A function allocates nothing, so it works in
/// those further rows.
inline constexpr int64_t kFourierSpareRows = 11;

}  // namespace sprat::host
