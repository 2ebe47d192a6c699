// NumPy's file format for one array.
#pragma once

#include <sprat/sprat.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/memory.h"

namespace sprat::runner {

/// Row-major, in this machine's byte order.
struct Array {
  sprat_dtype dtype = SPRAT_FLOAT32;
  std::vector<int64_t> shape;
  Memory elements;
};

/// Takes versions 1 to 3, either order of axes and either order of bytes. Throws invalid_input.
Array read_npy(std::span<const std::byte> file);

/// All that comes before the elements.
std::string npy_header(sprat_dtype dtype, std::span<const int64_t> shape);

}  // namespace sprat::runner
