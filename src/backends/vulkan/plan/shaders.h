// Our own shaders, compiled from ../shaders when the library is built.
#pragma once

#include <cstdint>
#include <vector>

namespace sprat::vulkan {

namespace code {
using uint = uint32_t;
#include "backends/vulkan/shaders/codes.glsl"
}  // namespace code

/// In the order of the list in cmake/vulkan.cmake.
enum class Shader : uint8_t {
  chain,
  chain_wide,
  copy,
  indexed,
  check,
  rows,
  rows_subgroups,
  scan,
  product,
  product_integer,
  finish,
  finish_integer,
  depthwise,
  depthwise_integer,
  pool,
  lstm,
};

std::vector<uint32_t> spirv_of(Shader shader);

}  // namespace sprat::vulkan
