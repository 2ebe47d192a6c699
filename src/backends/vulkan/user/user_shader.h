// A user's shader, checked before any driver sees it.
#pragma once

#include "backends/vulkan/device/pipelines.h"

namespace sprat::vulkan {

/// Refuses at once what needs no compile to be seen. The rest is refused on the worker.
PipelineSpec spec_of(const UserDispatch& dispatch, const Traits& traits);

}  // namespace sprat::vulkan
