// Which letters are each other's upper and lower case.
#pragma once

#include <cstdint>
#include <vector>

namespace sprat::onnx {

/// Each of the ascending characters of `from` becomes the one in its place in `to`.
struct CaseMap {
  std::vector<int32_t> from;
  std::vector<int32_t> to;
};

// Unicode's mappings of one character to one, as the C library has them. Both throw `unsupported` on a system
// without a UTF-8 locale.
const CaseMap& to_lower_case();
const CaseMap& to_upper_case();

}  // namespace sprat::onnx
