// A program's parts on one GPU. docs/format-parts.md gives their saved form.
#pragma once

#include <memory>

#include "backend/backend.h"
#include "backends/vulkan/device/gpu.h"

namespace sprat::vulkan {

/// Neither uploads or compiles anything: the first run does.
std::unique_ptr<const backend::Context> compile_parts(const std::shared_ptr<Gpu>& gpu,
                                                      std::vector<ir::Graph> parts,
                                                      backend::Precision precision);
backend::LoadedContext load_parts(const std::shared_ptr<Gpu>& gpu, const backend::LoadArguments& arguments);

}  // namespace sprat::vulkan
