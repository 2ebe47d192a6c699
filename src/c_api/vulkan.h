#pragma once

#include <sprat/sprat.h>

#include "backends/vulkan/vulkan_backend.h"

struct sprat_value {
  static constexpr std::string_view kKind = "value";
  sprat::vulkan::SharedMemory memory;
};

namespace sprat::c_api {

/// Each library defines it. Null in the runtime-only one.
const vulkan::ShaderTools* shader_tools();

void write_statistics(const backend::Statistics& ours, sprat_statistics* theirs);

}  // namespace sprat::c_api
