// glslang and SPIRV-Tools, for users' shaders. They are a layer apart because they are large, and the
// runtime-only library goes without them.
#pragma once

#include "backends/vulkan/vulkan_backend.h"

namespace sprat::glsl {

/// Null if the library was built without them.
const vulkan::ShaderTools* shader_tools();

}  // namespace sprat::glsl
